// Package archive packs and unpacks the source code of functions.
//
// It reads zip, tar and tar.gz as macOS, Windows and Linux make them, and takes
// every archive to be hostile: nothing is written outside the destination, the
// output is limited, and memory does not grow with the size of the files.
package archive
