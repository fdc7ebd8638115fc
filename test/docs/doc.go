// Package docs holds the manual to the code. The checks that need a cluster are among the end-to-end tests.
package docs
