//go:build integration

package console

import (
	"net"
	"testing"

	"github.com/rs/zerolog"

	"freshet/cmd/web"
	"freshet/exec/cluster/clustertest"
)

func clusterPage(t *testing.T, b *browser) {
	const lost = `<img src=x id=planted>`
	engine := clustertest.Lead(t, lost)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := web.Serve(listener, nil, zerolog.Nop())
	defer server.Close()
	defer server.Attach(t.Context(), engine)()

	b.visit("http://" + listener.Addr().String() + "/#/cluster")
	b.await(section("Active nodes")+".bad", "2of 3", lost+" is missing")
	b.await(section("Longest heartbeat gap")+".warn", "6 s", "On a: 60% of its lease of 10 s")
	b.await(section("Last rebalance"), "96 shards", "40 ms")
	b.await(section("Nodes"), "a leader active 160 1 KiB 2 KiB 3 KiB 4 KiB 5 KiB 10.0.0.1:5456 v1", lost+" follower missing 0 –")
	b.await(section("Heartbeats"), "a 1 s 1.5 s 2.5 s 6 s 60% 10 s", "b – – – – – 10 s")
	b.await(section("Rebalances and failovers"), "rebalance node b has joined 96 9 MiB", "failover node "+lost+" was lost 85 7 MiB")
	if b.eval(`return document.querySelector('#planted') !== null`) != "false" {
		t.Error("a name became an element")
	}
	b.click(`nav a[href="#/durability"]`)
	b.await(section("Last recovery"), "A failover")
}
