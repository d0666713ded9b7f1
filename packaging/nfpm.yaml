name: sluice
arch: ${ARCH}
version: ${VERSION}
section: devel
maintainer: The sluice project
description: Sandbox for the commands that AI coding agents run
license: Apache-2.0
recommends: [slirp4netns, iptables]
suggests: [ripgrep]
contents:
  - {src: "${TREE}/bin/*", dst: /usr/bin/, expand: true}
  - {src: "${TREE}/share", dst: /usr/share, type: tree, expand: true}
scripts:
  postinstall: packaging/postinstall.sh
  postremove: packaging/postremove.sh
