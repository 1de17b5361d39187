name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install "pip>=25.1" && python -m pip install --group release --group test
      - if: runner.os == 'Linux'
        run: maturin build --release --sdist --zig --compatibility manylinux2014 --out dist
      - if: runner.os != 'Linux'
        run: maturin build --release --out dist
      - run: python -m pip install dist/*.whl
      - run: python -m pytest -q tests/test_conformance.py tests/test_rules.py tests/test_saving.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist
