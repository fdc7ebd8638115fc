// Package exports holds the module's public Go API in exports.txt, so that no change
// to it goes unseen. A released line never changes or goes. After adding a name, run:
//
//	go test ./test/exports -update
package exports
