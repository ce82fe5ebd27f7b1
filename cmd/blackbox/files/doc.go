// Package files tests the file source and sink on disk against a server that is killed.
package files
