# A tag such as v0.1.0 publishes that version to PyPI, to crates.io and as a GitHub release.
# Both registries must name this file and the environment `release` as a trusted publisher.
# crates.io trusts a publisher only for a crate that exists, so the first version is published by hand before it is
# tagged. Whatever is already published is skipped.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: The tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid foretrace | sed 's/.*[#@]//')"
      - name: Let the sandbox have its namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo test --locked
      - run: .ci/installs

  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      # Built against an old glibc, so that the wheel also runs on clusters.
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          target: x86_64
          manylinux: "2_28"
          args: --release --sdist --out dist
      - name: The wheel that is published works
        run: uvx --from dist/*.whl foretrace eval pypi:sqlparse==0.5.1 --limit 2
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: [check, package]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: rust-lang/crates-io-auth-action@v1
        id: crates
      - name: Publish the crates that crates.io lacks
        run: |
          for crate in foretrace-exec foretrace-go-runtime foretrace-python-runtime foretrace-core foretrace; do
            (cd / && cargo info --quiet "$crate@${GITHUB_REF_NAME#v}") || cargo publish --locked --no-verify -p "$crate"
          done
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.crates.outputs.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl dist/*.tar.gz --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
