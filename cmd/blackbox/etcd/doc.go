// Package etcd tests package roster against a real etcd, with the build tag integration.
package etcd
