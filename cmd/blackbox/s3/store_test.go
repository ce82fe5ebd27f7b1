//go:build integration

package s3

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"freshet/cmd/blackbox"
)

const bucket, accessKey, secretKey = "lake", "freshet", "not-a-real-secret"

// store is a SeaweedFS on loopback.
type store struct {
	t       testing.TB
	dir     string
	args    []string
	address string
	client  *minio.Client
	process *exec.Cmd
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startStore(t testing.TB) *store {
	dir, err := os.MkdirTemp("", "weed") //nolint:usetesting // it must be short, for the sockets in it
	must(t, err)
	s := &store{t: t, dir: dir}
	t.Cleanup(func() {
		s.signal(syscall.SIGKILL)
		os.RemoveAll(dir)
	})
	identities := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, accessKey, secretKey)
	must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	s.args = []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.preStopSeconds=0", "-filer", "-filer.localSocket=" + dir + "/filer.sock",
		"-s3", "-s3.config=" + dir + "/s3.json", "-s3.iam=false", "-s3.port.iceberg=0", "-s3.localSocket=" + dir + "/s3.sock",
	}
	var held []net.Listener
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port.grpc=", ".port="} {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			held, s.address = append(held, l), l.Addr().String()
			s.args = append(s.args, "-"+part+flag+strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
		}
	}
	for _, l := range held {
		l.Close()
	}
	s.client, err = minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: "us-east-1", MaxRetries: 1})
	must(t, err)
	s.start()
	return s
}

func (s *store) start() {
	weed, err := exec.LookPath("weed")
	if cache, _ := os.UserCacheDir(); err != nil {
		weed = filepath.Join(cache, "freshet/seaweedfs/bin/weed")
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(s.t, err)
	defer log.Close()
	s.process = exec.Command(weed, s.args...)
	s.process.Dir, s.process.Env, s.process.Stderr = s.dir, []string{"HOME=" + s.dir}, log
	must(s.t, s.process.Start())
	for deadline := time.Now().Add(2 * blackbox.Patience); ; time.Sleep(200 * time.Millisecond) {
		_ = s.client.MakeBucket(context.Background(), bucket, minio.MakeBucketOptions{}) // it exists after a restart
		if err = s.tryPut("_ready", []byte("yes")); err == nil {
			return
		} else if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			s.t.Fatalf("the store does not start: %v\n%s", err, text[max(0, len(text)-4000):])
		}
	}
}

// signal ends the store.
func (s *store) signal(signal syscall.Signal) {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(signal)
		_ = s.process.Wait() // it reports the signal
	}
	s.process = nil
}

func (s *store) tryPut(key string, data []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	_, err := s.client.PutObject(ctx, bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	return err
}

func (s *store) put(key, text string) { must(s.t, s.tryPut(key, []byte(text))) }

// with returns the options for a prefix.
func (s *store) with(prefix string) string {
	return fmt.Sprintf(`connector = 's3', path = 's3://%s/%s', s3.endpoint_url = 'http://%s', s3.credentials.access = '%s', s3.credentials.secret = '%s'`,
		bucket, prefix, s.address, accessKey, secretKey)
}
