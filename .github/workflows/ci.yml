name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      # The tests compare the example report and data files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Lint, check types, and test, for other CPUs too
        if: runner.os == 'Linux'
        run: .ci/run
      - name: Install
        if: runner.os != 'Linux'
        run: python -m pip install -e ".[test]"
      - name: Test
        if: runner.os != 'Linux'
        run: python -m pytest -q -n auto
