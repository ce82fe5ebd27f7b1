//go:build integration

package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
)

const (
	inNamespace = "/api/v1/namespaces/freshet"
	pods        = inNamespace + "/pods/"
)

type pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct {
		Containers []container
		Volumes    []struct {
			Name   string
			Secret *struct{ SecretName string }
		}
	}
}

type container struct {
	Args    []string
	EnvFrom []struct{ ConfigMapRef struct{ Name string } }
	Env     []struct {
		Name      string
		ValueFrom struct {
			FieldRef         *struct{ FieldPath string }
			ResourceFieldRef *struct{ Resource string }
			SecretKeyRef     *struct{ Name, Key string }
		}
	}
	Resources struct{ Requests map[string]string }
	Ports     []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, LivenessProbe, ReadinessProbe probe
}

type probe struct{ HTTPGet struct{ Path, Port string } }

// kubelet runs pods as the nodes of a rig.Cluster.
type kubelet struct {
	t       *testing.T
	api     *rig.Kubernetes
	cluster *rig.Cluster
	help    string // of freshet serve

	slots map[string]*slot // by the pod's name
	held  string           // a pod that is not started for now
	stops []string
}

// slot outlasts its pods, as a volume does.
type slot struct {
	*rig.Node
	pod   pod
	ready bool
}

func (k *kubelet) must(method, path, body string) []byte {
	k.t.Helper()
	answer, err := k.api.Request(k.t.Context(), method, path, body)
	if err != nil {
		k.t.Fatal(err)
	}
	return answer
}

func get[T any](k *kubelet, path string) (object T) {
	k.t.Helper()
	if err := json.Unmarshal(k.must(http.MethodGet, path, ""), &object); err != nil {
		k.t.Fatal(err)
	}
	return object
}

func (k *kubelet) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

// until does a kubelet's work until something holds.
func (k *kubelet) until(what string, holds func() bool) {
	k.t.Helper()
	for deadline := time.Now().Add(blackbox.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			k.t.Fatalf("it never happens that %s:\n%s", what, k.must(http.MethodGet, inNamespace+"/events", ""))
		}
		for _, p := range get[struct{ Items []pod }](k, pods).Items {
			k.tend(p)
		}
	}
}

func (k *kubelet) countReady() (ready int) {
	for _, s := range k.slots {
		if s.ready {
			ready++
		}
	}
	return ready
}

func (k *kubelet) tend(p pod) {
	name := p.Metadata.Name
	if k.slots[name] == nil {
		node, err := k.cluster.NewNode()
		k.check(err)
		k.slots[name] = &slot{Node: node}
	}
	switch s := k.slots[name]; {
	case p.Metadata.DeletionTimestamp != "":
		if n := len(k.stops); n > 0 && !k.slots[k.stops[n-1]].ready {
			k.t.Errorf("%s is stopped before %s is back", name, k.stops[n-1])
		}
		k.check(s.Stop())
		s.ready, k.stops = false, append(k.stops, name)
		k.must(http.MethodDelete, pods+name+"?gracePeriodSeconds=0", "")
	case p.Metadata.UID != s.pod.Metadata.UID:
		if name == k.held {
			return
		}
		s.pod = p
		k.must(http.MethodPost, pods+name+"/binding", fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"name": "machine"}}`, name))
		k.configure(s)
		k.check(s.Begin())
	case !s.Running():
		k.t.Fatalf("%s has exited", name)
	case s.ready != s.answers(p.Spec.Containers[0].ReadinessProbe):
		s.ready = !s.ready
		// The date is long ago, so that minReadySeconds have passed.
		k.must(http.MethodPatch, pods+name+"/status", fmt.Sprintf(
			`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`,
			map[bool]string{true: "True", false: "False"}[s.ready]))
	}
}

// ports gives the flag of each named port, and the address that stands in for it.
func (s *slot) ports() map[string]struct{ flag, address string } {
	return map[string]struct{ flag, address string }{"sql": {"--listen", s.Addr}, "http": {"--http", s.HTTP}, "peer": {"--peer-listen", s.Peer}}
}

func (s *slot) answers(p probe) bool {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get("http://" + s.ports()[p.HTTPGet.Port].address + p.HTTPGet.Path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// configure gives a node its pod's arguments and variables. Only addresses and paths
// differ, and etcd is reached without TLS.
func (k *kubelet) configure(s *slot) {
	c := s.pod.Spec.Containers[0]
	var swaps, overrides []string
	s.Env = nil
	for name, value := range k.environment(s.pod) {
		swaps = append(swaps, "$("+name+")", value)
		setting, ours := strings.CutPrefix(name, "FRESHET_")
		if flag := "--" + strings.ReplaceAll(strings.ToLower(setting), "_", "-") + " "; ours && !strings.Contains(k.help, flag) && !strings.Contains(k.help, name) {
			k.t.Errorf("the server has no setting %s", name)
		}
		if name != "FRESHET_CLUSTER" && name != "FRESHET_BACKUP" { // the rig has its own
			s.Env = append(s.Env, name+"="+value)
		}
	}
	for _, port := range c.Ports {
		ours := s.ports()[port.Name]
		if arg := fmt.Sprintf("%s=:%d", ours.flag, port.ContainerPort); !slices.Contains(c.Args, arg) {
			k.t.Fatalf("port %s needs the argument %s", port.Name, arg)
		}
		_, number, _ := net.SplitHostPort(ours.address)
		swaps = append(swaps, fmt.Sprint(":", port.ContainerPort), ":"+number)
	}
	for _, ours := range s.ports() {
		overrides = append(overrides, ours.flag+"="+ours.address)
	}
	k.mount(s)
	swap := strings.NewReplacer(append(swaps, "=/", "="+s.Data+"/")...)
	if s.Flags = nil; c.Args[0] != "serve" {
		k.t.Fatalf("the command is %s", c.Args[0])
	}
	for _, arg := range c.Args[1:] {
		flag, value, _ := strings.Cut(swap.Replace(arg), "=")
		if strings.HasPrefix(flag, "--cluster-") {
			_, err := os.Stat(value)
			k.check(err)
			value = ""
		}
		s.Flags = append(s.Flags, flag+"="+value)
	}
	s.Flags = append(s.Flags, overrides...)
}

func (k *kubelet) environment(p pod) map[string]string {
	c, env := p.Spec.Containers[0], map[string]string{}
	for _, from := range c.EnvFrom {
		maps.Copy(env, get[struct{ Data map[string]string }](k, inNamespace+"/configmaps/"+from.ConfigMapRef.Name).Data)
	}
	for _, v := range c.Env {
		switch from := v.ValueFrom; {
		case from.FieldRef != nil:
			env[v.Name] = map[string]string{"metadata.name": p.Metadata.Name, "status.podIP": "127.0.0.1"}[from.FieldRef.FieldPath]
		case from.ResourceFieldRef != nil:
			env[v.Name] = c.Resources.Requests[strings.TrimPrefix(from.ResourceFieldRef.Resource, "requests.")]
		case from.SecretKeyRef != nil:
			env[v.Name] = string(k.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
		}
		if env[v.Name] == "" {
			k.t.Fatalf("%s gets no value", v.Name)
		}
	}
	return env
}

func (k *kubelet) secret(name string) map[string][]byte {
	return get[struct{ Data map[string][]byte }](k, inNamespace+"/secrets/"+name).Data
}

// mount fills the folder that stands in for a container's root.
func (k *kubelet) mount(s *slot) {
	for _, m := range s.pod.Spec.Containers[0].VolumeMounts {
		k.check(os.MkdirAll(filepath.Join(s.Data, m.MountPath), 0o700))
		for _, v := range s.pod.Spec.Volumes {
			if v.Name != m.Name || v.Secret == nil {
				continue
			}
			for name, data := range k.secret(v.Secret.SecretName) {
				k.check(os.WriteFile(filepath.Join(s.Data, m.MountPath, name), data, 0o600))
			}
		}
	}
}
