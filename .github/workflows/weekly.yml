name: Weekly

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: weekly

jobs:
  # It runs freshly released packages, so it can write nothing.
  relock:
    runs-on: ${{ vars.LARGE_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 300
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Allow network namespaces, in which libtpu and other people's code run
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/pixiw run weekly
      - name: Collect the changes
        if: ${{ !cancelled() }}
        run: mkdir -p dist && git add --all && git diff --cached --binary > dist/weekly.patch
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() }}
        with:
          name: weekly
          path: dist/weekly.*

  pull-request:
    needs: relock
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: weekly
          path: dist
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          test -s dist/weekly.patch || exit 0
          git switch -c weekly-relock
          git apply --index --include='envs/lines/*' --include='lockfiles/*' \
            --include='measured/*' --include='docs/*' --include=pixi.toml --include='*.md' \
            dist/weekly.patch
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit -m 'Relock with new releases'
          gh auth setup-git
          git push --force origin weekly-relock
          gh pr create --head weekly-relock --title 'Relock with new releases' \
            --body-file dist/weekly.md || gh pr edit weekly-relock --body-file dist/weekly.md

  issue:
    needs: relock
    # A job that runs out of time may count as cancelled, and not as failed.
    if: ${{ always() && needs.relock.result != 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true # such a job leaves no report
        with:
          name: weekly
      - name: Open the issue, or add to the open one
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TITLE: The weekly relock fails
        run: |
          test -s weekly.md || echo "It ended with no report. See run $GITHUB_RUN_ID." > weekly.md
          open=$(gh issue list --search "\"$TITLE\" in:title" --json number --jq '.[0].number // ""')
          if [ -n "$open" ]; then
            gh issue comment "$open" --body-file weekly.md
          else
            gh issue create --title "$TITLE" --body-file weekly.md
          fi
