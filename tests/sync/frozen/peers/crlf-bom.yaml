peers:
    laptop: sam@laptop:.local/state/smalltalk
    # nightly
    backup: local:/mnt/backup/a#1 b
