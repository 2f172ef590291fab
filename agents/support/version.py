"""The version of embryosim, which the package's metadata is built from."""

VERSION = "0.2.0"
