# Copy to .github/workflows/wineeval.yml. It expects baseline.json in the repository's root, and a
# requirements.txt that pins wineeval and your models' libraries.
name: wineeval

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --against needs the base commit
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt
      # Name your own models again here, with --models or --config.
      - name: Check quality and speed
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        shell: bash
        run: |
          wineeval check baseline.json --against "$BASE" --format markdown --junit verdicts.xml |
            tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: verdicts
          path: verdicts.xml
