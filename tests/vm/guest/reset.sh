# shellcheck shell=bash source-path=SCRIPTDIR
# Leaves ann with no mount, no mail and no units.
. "${0%/*}/checks.sh"

[ ! -e ~/.config/systemd ] || systemctl --user --quiet disable --now st-mount st-sync
! grep -q fuse.st /proc/mounts || st unmount --lazy
sudo rm -rf ~/st ~/peer ~/.local ~/.config
