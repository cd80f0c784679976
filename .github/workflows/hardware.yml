name: Prove on hardware

on:
  workflow_dispatch:
    inputs:
      line:
        description: The line
        default: current
      target:
        description: The target
        type: choice
        options: [cuda12, cuda13, cuda11, tpu]
      runner:
        description: The label of a runner that has the GPU or TPU
        required: true

permissions: {}

jobs:
  prove:
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/pixiw run prove "$LINE" "$TARGET" --require-device
        env:
          LINE: ${{ inputs.line }}
          TARGET: ${{ inputs.target }}
      - run: git diff > evidence.patch
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: evidence
          path: evidence.patch
