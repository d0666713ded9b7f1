#!/bin/sh
# share.sh DIR: lay out what goes beside the programs. It needs bin/sluice.
set -eu
umask 022
put() { mkdir -p "$(dirname "$1")" && cat >"$1"; }
bin/sluice completion bash | put "$1/bash-completion/completions/sluice"
bin/sluice completion zsh | put "$1/zsh/site-functions/_sluice"
bin/sluice completion fish | put "$1/fish/vendor_completions.d/sluice.fish"
gzip -9n <packaging/sluice.1 | put "$1/man/man1/sluice.1.gz"
put "$1/sluice/apparmor" <packaging/apparmor
for file in README.md CHANGELOG.md LICENSE docs/*; do put "$1/doc/sluice/$file" <"$file"; done
