// Package upgrade lets the last release store state, and carries on with today's
// binaries. It has the build tag "upgrade"; make test-upgrade runs it.
package upgrade
