// Package clients tests the real server with unmodified PostgreSQL clients, each
// with and without a password, and runs the examples of docs/clients.md. The tests
// have the build tag integration, and .ci/install installs what they drive.
package clients
