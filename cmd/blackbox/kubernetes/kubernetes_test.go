//go:build integration

package kubernetes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
	"freshet/cmd/blackbox/rig/rigtest"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

const password = "a-long-password"

var strictApply = []string{"apply", "--validate=strict", "--warnings-as-errors", "--filename=-"}

func TestManifests(t *testing.T) {
	services := rigtest.Services(t)
	api, err := rig.StartKubernetes(services.Etcd)
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	help, err := blackbox.Command(t, "serve", "--help").Output()
	k := &kubelet{t: t, api: api, cluster: rigtest.Start(t, services, 0, rig.Config{}), help: string(help), slots: map[string]*slot{}}
	k.check(err)

	k.prepareNamespace()
	manifests := k.kubectl("", "kustomize", "../../../docs/deploy/kubernetes")
	k.rejectBroken(manifests)
	k.kubectl(manifests, strictApply...)
	k.until("three pods are ready", func() bool { return k.countReady() == 3 })

	k.query(`CREATE TABLE t (n int); CREATE MATERIALIZED VIEW v AS SELECT n % 100 AS g, count(*) AS c FROM t GROUP BY 1`)
	k.query(`INSERT INTO t SELECT generate_series(1, 1000)`)
	const placement = "SELECT name, parcels FROM freshet.nodes ORDER BY name"
	const even = "freshet-0 8, freshet-1 8, freshet-2 8"
	k.until("the shards are spread", func() bool { return k.query(placement) == even })
	const moves = "SELECT count(*) FROM freshet.recoveries WHERE shards > 0 AND kind = 'failover'"

	k.evictOne()
	k.kubectl("", "--namespace=freshet", "rollout", "restart", "statefulset/freshet")
	k.until("all have restarted", func() bool { return len(k.stops) >= 4 && k.countReady() == 3 })

	if want := []string{"freshet-2", "freshet-2", "freshet-1", "freshet-0"}; !slices.Equal(k.stops, want) {
		t.Errorf("stopped %v, want %v", k.stops, want)
	}
	for query, want := range map[string]string{placement: even, moves: "0", "SELECT count(*), sum(c) FROM v": "100 1000"} {
		if got := k.query(query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func (k *kubelet) kubectl(input string, args ...string) string {
	k.t.Helper()
	output, err := k.api.Kubectl(k.t.Context(), input, args...)
	k.check(err)
	return output
}

func (k *kubelet) query(text string) string {
	k.t.Helper()
	conn := blackbox.Dial(k.t, "postgres://postgres:"+password+"@"+k.slots["freshet-0"].Addr+"/freshet?sslmode=require")
	defer conn.Close(k.t.Context())
	return strings.Join(conn.Must(text).Rows, ", ")
}

// prepareNamespace follows docs/kubernetes.md.
func (k *kubelet) prepareNamespace() {
	k.must(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "freshet", "labels":
		{"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}}}`)
	cert, key := k.api.CertFile, k.api.KeyFile // any pair will do
	for _, args := range [][]string{
		{"generic", "freshet", "--from-literal=password=" + password, "--from-literal=cluster-secret=the same for all nodes",
			"--from-literal=s3-access-key=" + rig.AccessKey, "--from-literal=s3-secret-key=" + rig.SecretKey},
		{"tls", "freshet-tls", "--cert=" + cert, "--key=" + key},
		{"generic", "freshet-etcd", "--from-file=ca.crt=" + cert, "--from-file=tls.crt=" + cert, "--from-file=tls.key=" + key},
	} {
		k.kubectl("", append([]string{"--namespace=freshet", "create", "secret"}, args...)...)
	}
}

// rejectBroken shows that the manifests' acceptance means something.
func (k *kubelet) rejectBroken(manifests string) {
	for _, c := range []struct{ good, bad, complaint string }{
		{"readinessProbe:", "readynessProbe:", `unknown field "spec.template.spec.containers[0].readynessProbe"`},
		{"maxUnavailable: 1", "maxUnavailable: -1", "spec.maxUnavailable: Invalid value"},
		{"runAsNonRoot: true", "runAsNonRoot: false", `violate PodSecurity "restricted`},
	} {
		_, err := k.api.Kubectl(k.t.Context(), strings.Replace(manifests, c.good, c.bad, 1), append(strictApply, "--dry-run=server")...)
		if err == nil || !strings.Contains(err.Error(), c.complaint) {
			k.t.Errorf("with %s got %v, want %s", c.bad, err, c.complaint)
		}
	}
}

// evictOne keeps an evicted pod away until the others have become unready.
func (k *kubelet) evictOne() {
	evict := func(name string) error {
		_, err := k.api.Request(k.t.Context(), http.MethodPost, pods+name+"/eviction",
			fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, name))
		return err
	}
	k.held = "freshet-2"
	k.until("the budget allows an eviction", func() bool { return evict(k.held) == nil })
	k.until("no pod is ready", func() bool { return k.countReady() == 0 })
	if err := evict("freshet-1"); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		k.t.Fatalf("a second eviction: got %v", err)
	}
	s := k.slots["freshet-1"]
	if c := s.pod.Spec.Containers[0]; !s.answers(c.StartupProbe) || !s.answers(c.LivenessProbe) {
		k.t.Error("a node that waits for another would be restarted")
	}
	k.until("a successor is deleted, to be replaced while no pod is ready", func() bool {
		_, err := k.api.Request(k.t.Context(), http.MethodDelete, pods+k.held+"?gracePeriodSeconds=0", "")
		return err == nil
	})
	k.held = ""
	k.until("the pod is back", func() bool { return k.countReady() == 3 })
}
