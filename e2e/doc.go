// Package e2e tests Millwright through its real binaries and a real API server.
// Run it with make test, which builds the one and fetches the other.
package e2e
