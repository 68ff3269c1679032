#!/bin/sh
# The package's postinst and prerm.
#
# Debian's stterm owns /usr/bin/st and st(1), so the package ships nothing called st outside its own
# folder. It links those files in while the name is free. A trigger on /usr/bin/st runs this again
# whenever stterm comes or goes.
set -e

own=/usr/lib/smalltalk-fs
files='bin/st
share/man/man1/st.1.gz
share/bash-completion/completions/st
share/fish/vendor_completions.d/st.fish
share/zsh/vendor-completions/_st'

is_ours() { [ "$(readlink "$DPKG_ROOT/usr/$1")" = "$own/$1" ]; }
is_free() { [ ! -e "$DPKG_ROOT/usr/$1" ] && [ ! -L "$DPKG_ROOT/usr/$1" ]; }

link() {
  for file in $files; do
    # A minimal system leaves out the folders of man pages.
    if is_free "$file" && [ -d "$DPKG_ROOT/usr/${file%/*}" ]; then ln -s "$own/$file" "$DPKG_ROOT/usr/$file"; fi
  done
}

unlink() {
  for file in $files; do
    if is_ours "$file"; then rm "$DPKG_ROOT/usr/$file"; fi
  done
}

case $1 in
  configure | triggered | abort-*)
    if is_free bin/st || is_ours bin/st; then
      link
    else
      unlink
      echo "smalltalk-fs: /usr/bin/st is another program. Run smalltalk, or put $own/bin first on PATH."
    fi
    ;;
  remove | deconfigure) unlink ;;
esac
