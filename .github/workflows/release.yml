name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/pixiw run check
      - run: scripts/pixiw run release
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: release
          path: dist/release/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  # The CPU image only: NVIDIA's and Google's terms do not plainly let us pass on the others.
  image:
    needs: build
    if: ${{ vars.IMAGE_REPOSITORY }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}:${{ github.ref_name }}-cpu
      JAXLOCK_IMAGE_BASE: ${{ vars.IMAGE_BASE }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/pixiw run image --target cpu --engine podman --tag "$IMAGE"
      - run: podman run --rm --user 1234 --read-only --network none "$IMAGE" jaxlock smoke
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          podman login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE%%/*}" <<< "$TOKEN"
          podman push "$IMAGE"
