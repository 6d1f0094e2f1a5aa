# Copy to .github/workflows/wineeval.yml. It expects baseline.json in the repository's root, and a
# requirements.txt that pins wineeval and your models' libraries.
name: wineeval

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # for the earlier commit, and for the history's order
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt
      # A pull request is checked out as a merge, whose first parent is the branch that it joins.
      # Name your own models again here, with --models or --config.
      - name: Check quality and speed
        shell: bash
        run: |
          wineeval check baseline.json --against HEAD^1 --record "$RUNNER_TEMP/recorded" \
            --format markdown --junit verdicts.xml | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: verdicts
          path: verdicts.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: recorded
          path: ${{ runner.temp }}/recorded

  # Adds each run on main, passed or failed, to the branch wineeval-history.
  history:
    needs: check
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt
      - uses: actions/download-artifact@v8
        with:
          name: recorded
          path: ${{ runner.temp }}/recorded
      - name: Add the run to the history
        shell: bash
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          # Another job may push first. Its files have other names, so start again from its tip.
          for _ in 1 2 3 4 5; do
            if git fetch origin wineeval-history; then
              git switch --detach FETCH_HEAD
            else
              git switch --orphan "first-$RANDOM"
            fi
            mkdir -p history
            cp "$RUNNER_TEMP"/recorded/* history
            git add history
            git commit -m "Record $GITHUB_SHA"
            git push origin HEAD:refs/heads/wineeval-history && exit 0
          done
          exit 1
      - name: Draw the history
        run: wineeval history history --format html > history.html
      - uses: actions/upload-artifact@v7
        with:
          name: history
          path: history.html
