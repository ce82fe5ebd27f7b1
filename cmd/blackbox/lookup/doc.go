// Package lookup tests lookup tables in the real server, against a real PostgreSQL
// and a mock HTTP service.
package lookup
