# A tag vVERSION publishes the image, then binaries and an install.yaml that name it by its digest.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"
  GH_REPO: ${{ github.repository }}

jobs:
  check:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: The tag is the version
        run: test "v$(cargo pkgid --package stanchion | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo xtask generate --check

  images:
    needs: check
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # Some Arm kernels have pages of 64 KiB, and jemalloc aborts on pages larger than it was built for.
      - name: Build for any Arm machine
        if: matrix.arch == 'arm64'
        run: echo JEMALLOC_SYS_WITH_LG_PAGE=16 >>"$GITHUB_ENV"
      - run: cargo xtask image
      - name: Push
        env:
          ARCH: ${{ matrix.arch }}
          GH_TOKEN: ${{ github.token }}
        run: |
          version="${GITHUB_REF_NAME#v}"
          image="ghcr.io/${GH_REPO,,}:$version-$ARCH"
          docker load --input target/stanchion-image.tar
          docker run --rm "localhost/stanchion:$version" --version
          docker tag "localhost/stanchion:$version" "$image"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"

  draft:
    needs: images
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    outputs:
      image: ${{ steps.index.outputs.image }}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Join the images under one tag
        id: index
        run: |
          image="ghcr.io/${GH_REPO,,}:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(docker buildx imagetools inspect "$image" --format '{{json .Manifest}}' | jq -er .digest)
          echo "image=$image@$digest" >>"$GITHUB_OUTPUT"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes

  binaries:
    needs: draft
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {platform: linux-arm64, target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {platform: darwin-amd64, target: x86_64-apple-darwin, runner: macos-15-intel}
          - {platform: darwin-arm64, target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: write
    env:
      STANCHION_RELEASE_IMAGE: ${{ needs.draft.outputs.image }}
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/stanchion
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      # Large pages, as for the image. GCC's out-of-line atomics need glibc.
      - name: Build for any Arm machine
        if: matrix.platform == 'linux-arm64'
        run: |
          echo JEMALLOC_SYS_WITH_LG_PAGE=16 >>"$GITHUB_ENV"
          echo "CFLAGS_${TARGET//-/_}=-mno-outline-atomics" >>"$GITHUB_ENV"
      - run: cargo build --locked --release --package stanchion --target "$TARGET"
      - name: The binary is static, so it starts in an empty root
        if: runner.os == 'Linux'
        run: |
          mkdir empty
          cp "$BINARY" empty
          sudo chroot empty /stanchion --version
      - name: The binary loads only libraries of macOS
        if: runner.os == 'macOS'
        run: otool -L "$BINARY" | awk 'NR > 1 && $1 !~ "^/(usr/lib|System/Library)/" { print; bad = 1 } END { exit bad }'
      - name: The binary works
        run: |
          test "$("$BINARY" --version)" = "stanchion ${GITHUB_REF_NAME#v}"
          "$BINARY" install --print | grep -F "$STANCHION_RELEASE_IMAGE"
      - name: Upload
        env:
          ARCHIVE: stanchion-${{ matrix.platform }}.tar.gz
          # Keeps the tar of macOS from adding a file of attributes for each file.
          COPYFILE_DISABLE: "1"
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir dist
          cp "$BINARY" LICENSE dist
          ln -s stanchion dist/kubectl-stanchion
          tar -czf "$ARCHIVE" -C dist stanchion kubectl-stanchion LICENSE
          gh release upload "$GITHUB_REF_NAME" --clobber "$ARCHIVE"

  publish:
    needs: [draft, binaries]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.draft.outputs.image }}
    steps:
      - name: Add install.yaml and the checksums, and publish
        run: |
          gh release download "$GITHUB_REF_NAME" --pattern '*.tar.gz'
          tar -xzf stanchion-linux-amd64.tar.gz stanchion
          ./stanchion install --print >install.yaml
          grep --fixed-strings "$IMAGE" install.yaml
          sha256sum install.yaml stanchion-*.tar.gz >SHA256SUMS
          gh release upload "$GITHUB_REF_NAME" --clobber install.yaml SHA256SUMS
          gh release edit "$GITHUB_REF_NAME" --draft=false
