# my machines
laptop: sam@laptop:.local/state/smalltalk

backup: local:/mnt/backup/a#1 b
