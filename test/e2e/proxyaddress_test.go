//go:build e2e

package e2e_test

import "testing"

// addressFlag is the one in the first lines of the proxy's example.
func (p forwardProxy) addressFlag() string {
	if p.name == "traefik" {
		return "--client-address-header=x-forwarded-for"
	}
	return addressHeaderFlag
}

func TestE2EProxiesLetNoClientChooseItsAddress(t *testing.T) {
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) {
			g := startAddressTest(t, proxy.start, proxy.addressFlag())
			g.expectNoChoice(itsOwn)

			g = startAddressTest(t, proxy.start)
			g.expectAddress(unknownAddress, g.from(office), forgeries(office)...)
		})
	}
}

func TestEnvoyAsBalancerHidesClientsFromTheOtherProxies(t *testing.T) {
	t.Parallel()
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) {
			startAddressTest(t, proxy.start, proxy.addressFlag()).behindHTTPBalancer().expectNoChoice(always(balancer))
		})
	}
}

func TestEnvoyAsBalancerNamesClientsToTheOtherProxies(t *testing.T) {
	t.Parallel()
	const caddyTrusts = "admin off\nservers {\ntrusted_proxies static " + balancer + "/32\n"
	setups := map[string]struct {
		old, new string
		front    func(*gateway) *gateway
	}{
		"nginx":   {"server {", "server {\nset_real_ip_from " + balancer + ";\nreal_ip_header X-Forwarded-For;", (*gateway).behindHTTPBalancer},
		"caddy":   {"admin off", caddyTrusts + "trusted_proxies_strict\n}", (*gateway).behindHTTPBalancer},
		"traefik": {"  web:", "  web:\n    proxyProtocol: {trustedIPs: [" + balancer + "/32]}", (*gateway).behindProxyProtocol},
	}
	for _, proxy := range forwardProxies() {
		t.Run(proxy.name, func(t *testing.T) {
			setup := setups[proxy.name]
			g := startAddressTest(t, proxy.with(setup.old, setup.new).start, proxy.addressFlag())
			setup.front(g).expectNoChoice(itsOwn)
			g.expectNoChoice(itsOwn)

			switch proxy.name {
			case "caddy":
				// The manual warns of leaving out trusted_proxies_strict.
				g = startAddressTest(t, proxy.with(setup.old, caddyTrusts+"}").start, proxy.addressFlag())
				g.expectAddress(office, g.behindHTTPBalancer().from(outside), []string{"X-Forwarded-For: " + office})
			case "traefik":
				g.expectAddress(outside, g.announcing(office, g.from(outside)), nil)
			}
		})
	}
}
