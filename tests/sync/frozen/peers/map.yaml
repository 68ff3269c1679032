---
version: 1
peers:  # all of them
  # portable
  "laptop": "sam@laptop:.local/state/smalltalk"  # at home

  backup: 'local:/mnt/backup/a#1 b'
other:
  url: box:/not/a/peer
