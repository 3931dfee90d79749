name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12"] # ArviZ 0.23 with PyMC 5, and ArviZ 1 with PyMC 6
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make run
      - run: make lint docs
        if: matrix.python == '3.11'
      - run: make test

  # Without make, which Windows lacks: these are the manual's own commands.
  systems:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    steps:
      - run: git config --global core.autocrlf false # Tests compare some files byte for byte.
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: python -m pip install -e .
      - run: python -m experiments.run
      - run: python -m pip install -e ".[all,dev]"
      - run: python -m pytest -n 2 --dist loadfile

  installs:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: test-install, python: "3.11" }
          - { target: test-lowest, python: "3.11" }
          - { target: test-newest, python: "3.13" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }}
