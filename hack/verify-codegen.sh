#!/usr/bin/env bash
# Fails if generated code or a CRD is out of date. Changes nothing.
exec "$(dirname -- "${BASH_SOURCE[0]}")/update-codegen.sh" --verify
