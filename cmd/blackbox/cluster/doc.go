// Package cluster breaks clusters of real nodes, with a real etcd and object store, while
// clients use them. Its tests carry the build tag integration.
//
// After each fault, the changelogs of the views must be those that follow from the
// commits, epoch by epoch, and subscribers and sinks must have exactly those.
package cluster
