# shellcheck shell=bash source-path=SCRIPTDIR
# A second user, and root as a container's engine, on ann's mount.
. "${0%/*}/checks.sh"
chmod 755 ~
mount_team
cd /
fails 'denied' sudo ls ~/st/@bob
st unmount

sudo sed -i /^user_allow_other/d /etc/fuse.conf
fails 'needs the line user_allow_other' st mount --allow-other
echo user_allow_other | sudo tee -a /etc/fuse.conf
st mount --allow-other
sudo unshare --mount sh -ec "mount --bind $HOME/st/@bob /mnt; echo contained >/mnt/alice/inbox/note.md"
has "$(cat ~/st/alice/inbox/*)" 'from: bob'

as_ben() {
  sudo -u ben -H env ST_AGENT=bob ST_ROOT="$HOME/st" bash -ec "cd $HOME/st; $1"
}
fails 'denied' as_ben 'echo early >carol/inbox/note.md'
chmod a+rx ~/.local ~/.local/state
chmod a+rwx "$root"
as_ben 'st message send carol -m command'
as_ben 'echo desk >@bob/carol/inbox/note.md'
as_ben 'echo bob >.st/me; echo named >carol/inbox/note.md'
as_ben 'st run --as erin -- st message send carol -m run; st lock add door'
same "$(grep -h ^from: ~/st/carol/inbox/* | xargs)" 'from: bob from: bob from: bob from: erin'
has "$(st lock ls)" bob
echo welcome >~/st/@alice/erin/inbox/note.md

# His environment is closed to ann's daemon, which says so.
has "$(as_ben 'echo unknown >carol/inbox/note.md; ls carol/inbox; cat .st/why')" "another user's"
same "$(find "$root" ! -user ann)" ''
