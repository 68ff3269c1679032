peers:
empty:
nameless line
: box
laptop:sam@laptop:.local/state/smalltalk   # at home
  backup  :  local:/mnt/backup/a#1 b