# Fails a change that makes an agent score worse or train slower, and posts both verdicts to the
# run's summary. To gate your own agent, copy this file and edit `env`. See docs/gates.md.
name: gates

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # An editable install lets the speed gate import the old and the new code side by side.
  INSTALL: --constraint constraints.txt --editable .
  SUITE: regression
  BASELINE: results/regression
  HISTORY: results/history.csv
  SPEED_STEPS: 32768
  # Optional: set this repository variable to PyTorch's index of CPU builds, for a smaller download.
  PIP_EXTRA_INDEX_URL: ${{ vars.PIP_EXTRA_INDEX_URL }}

defaults:
  run:
    shell: bash

jobs:
  regression:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: xargs pip install <<< "$INSTALL"
      - name: Run the suite
        # Status 1 is a crashed seed, which the gate reports by name.
        run: farroom run "$SUITE" --out runs/gate --no-report || test $? -eq 1
      - name: Compare it with the baseline
        run: >-
          farroom check runs/gate --against "$BASELINE"
          --markdown "$GITHUB_STEP_SUMMARY" --junit report/regression.xml
      - name: Write the report and the speed history
        if: ${{ !cancelled() }}
        run: |
          farroom history runs/gate --out "$HISTORY" --commit "${GITHUB_SHA::12}"
          farroom report runs/gate --history "$HISTORY" --out report
          cp "$HISTORY" report/
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report

  speed:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          # For a pull request, HEAD is a merge whose first parent is the base branch.
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: xargs pip install <<< "$INSTALL"
      - name: Race the previous commit
        run: >-
          farroom speed "$SUITE" --against HEAD^ --steps "$SPEED_STEPS"
          --markdown "$GITHUB_STEP_SUMMARY"
