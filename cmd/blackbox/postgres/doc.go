// Package postgres tests the connectors to PostgreSQL, with the real binary and a
// real PostgreSQL. Its tests carry the build tag integration.
package postgres
