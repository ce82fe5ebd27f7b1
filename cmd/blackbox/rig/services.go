// Package rig runs clusters for tests, benchmarks and the demo: a real etcd, a real
// object store (SeaweedFS) and nodes, as child processes on loopback.
//
//	services, err := rig.StartServices()
//	defer services.Close()
//	cluster, err := services.NewCluster(rig.Config{Command: command, Dir: dir})
//	defer cluster.Close()
//	nodes, err := cluster.Add(3)
//
// Every address stays the same over restarts. The programs etcd and weed are looked for
// in PATH, and then in freshet/etcd/bin and freshet/seaweedfs/bin of the user's cache.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"freshet/cmd/blackbox/launch"
)

// Bucket exists in every Store, and takes these keys.
const Bucket, AccessKey, SecretKey = "lake", "freshet", "not-a-real-secret"

const loopback = "127.0.0.1"

// Services is what clusters need, and can share.
type Services struct {
	Etcd  *Service
	Store *Store
}

// StartServices starts both, side by side.
func StartServices() (*Services, error) {
	var s Services
	var etcdErr, storeErr error
	var starting sync.WaitGroup
	starting.Go(func() { s.Etcd, etcdErr = StartEtcd() })
	s.Store, storeErr = StartStore()
	starting.Wait()
	if err := errors.Join(etcdErr, storeErr); err != nil {
		s.Close()
		return nil, err
	}
	return &s, nil
}

// Close kills both, and removes their data.
func (s *Services) Close() {
	if s.Etcd != nil {
		s.Etcd.Close()
	}
	if s.Store != nil {
		s.Store.Close()
	}
}

// Service is a server with its data, in a temporary directory.
type Service struct {
	Address string

	path, dir string
	args      []string
	probe     func(context.Context) error
	process   *launch.Process // nil while stopped
}

func newService(program, conda string) (*Service, error) {
	path, err := find(program, conda)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", program) // it must be short, for the sockets in it
	return &Service{Address: freeAddress(), path: path, dir: dir}, err
}

// Start starts a stopped server on its data, and waits until it works.
func (s *Service) Start() (err error) {
	cmd, log := exec.Command(s.path, s.args...), new(launch.Log)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH} // which an old etcd wants on ARM
	if s.process, err = launch.Begin(cmd, log); err != nil {
		return err
	}
	for deadline := time.Now().Add(2 * launch.Patience); time.Now().Before(deadline) && !hasExited(s.process); time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		err = s.probe(ctx)
		if cancel(); err == nil {
			return nil
		}
	}
	s.Stop(syscall.SIGKILL)
	text := log.String()
	return fmt.Errorf("%s does not start: %w\n%s", s.path, err, text[max(0, len(text)-4000):])
}

// Stop ends the server with a signal, if it runs.
func (s *Service) Stop(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.End(signal) // it reports the signal
		s.process = nil
	}
}

// Process returns the running server, for its Usage.
func (s *Service) Process() *launch.Process { return s.process }

// Close kills the server, and removes its data.
func (s *Service) Close() {
	s.Stop(syscall.SIGKILL)
	_ = os.RemoveAll(s.dir) // it is temporary anyway
}

// StartEtcd starts an etcd of one member.
func StartEtcd() (*Service, error) {
	s, err := newService("etcd", "etcd")
	if err != nil {
		return nil, err
	}
	clients, peers := "http://"+s.Address, "http://"+freeAddress()
	s.args = []string{
		"--name=only", "--data-dir=" + s.dir + "/data", "--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=only=" + peers,
		"--heartbeat-interval=50", "--election-timeout=500", "--auto-compaction-retention=5m",
	}
	s.probe = func(ctx context.Context) error { return expectOK(ctx, clients+"/health") }
	if err := s.Start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func expectOK(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(fmt.Errorf("%s: %s: %s", url, response.Status, body), err)
	}
	return nil
}

// Store is a SeaweedFS. Its Address speaks S3.
type Store struct {
	*Service
	Client *minio.Client
}

// StartStore starts one with an empty Bucket.
func StartStore() (*Store, error) {
	service, err := newService("weed", "seaweedfs")
	if err != nil {
		return nil, err
	}
	s := &Store{Service: service}
	if err := s.prepare(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) prepare() (err error) {
	_, port, _ := net.SplitHostPort(s.Address)
	s.args = []string{
		"-logtostderr", "server", "-dir=" + s.dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.preStopSeconds=0", "-filer", "-filer.localSocket=" + s.dir + "/filer.sock",
		"-s3", "-s3.config=" + s.dir + "/s3.json", "-s3.iam=false", "-s3.port.iceberg=0", "-s3.localSocket=" + s.dir + "/s3.sock", "-s3.port=" + port,
	}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		s.args = append(s.args, "-"+flag+"="+freePort())
	}
	s.probe = func(ctx context.Context) error {
		_ = s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // it exists after a restart
		// Some releases take one write, and then hold up the next for 15 seconds.
		if err := s.Put(ctx, "_ready", []byte("nearly")); err != nil {
			return err
		}
		return s.Put(ctx, "_ready", []byte("yes"))
	}
	s.Client, err = minio.New(s.Address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return err
	}
	identities := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return err
	}
	return s.Start()
}

// Put stores an object in the Bucket.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.Client.PutObject(ctx, Bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	return err
}

// Env returns the variables with which a server finds the store.
func (s *Store) Env() []string { return storeEnv(s.Address) }

func storeEnv(address string) []string {
	return []string{"AWS_ENDPOINT_URL_S3=http://" + address, "AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN="}
}

func hasExited(p *launch.Process) bool {
	select {
	case <-p.Exited():
		return true
	default:
		return false
	}
}

// Ports are taken from below those that the kernel hands out, so that none is given to
// a connection while its server is down.
const firstPort, ports = 10_000, 22_000

var takenPorts sync.Map

// freePort returns "0", which no server here can work with, if it finds none.
func freePort() string {
	for range ports {
		port := strconv.Itoa(firstPort + rand.IntN(ports))
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if l, err := net.Listen("tcp", loopback+":"+port); err == nil && l.Close() == nil {
			return port
		}
	}
	return "0"
}

func freeAddress() string { return loopback + ":" + freePort() }
