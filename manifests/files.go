// Package manifests carries the Helm chart into the CLI, which installs from it.
package manifests

import "embed"

// Files holds the folder chart, and namespace.yaml.
//
//go:embed all:chart namespace.yaml
var Files embed.FS
