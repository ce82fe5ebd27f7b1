// Package s3 tests the file connectors against a real SeaweedFS, with the build
// tag integration. It needs weed on the PATH, or where .ci/install puts it.
package s3
