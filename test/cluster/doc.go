// Package cluster tests the dev cluster's scripts, where they cannot be run for real.
package cluster
