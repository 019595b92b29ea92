package settings

import (
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokenreview"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

// AddIdentity adds the flags that say how callers are recognised.
func AddIdentity(flags *pflag.FlagSet, o *snapshot.IdentityOptions) {
	o.Offered = true
	List(flags, &o.UserHeaders, "requestheader-username-headers", "headers in which a front proxy names the user")
	List(flags, &o.GroupHeaders, "requestheader-group-headers", "headers in which a front proxy names groups")
	o.GroupSeparator = flags.String("requestheader-group-separator", ",", "the `TEXT` between groups in those headers; empty makes each line one group")
	List(flags, &o.AllowedNames, "requestheader-allowed-names", "principals of Envoy's clients that may set those headers; * trusts every client")
	flags.StringVar(&o.FrontProxyCAFile, "requestheader-client-ca-file", "", "verify the front proxy's certificate against this PEM `FILE`")
	flags.StringVar(&o.ClientCAFile, "client-ca-file", "", "take identity from client certificates that verify against this PEM `FILE`")
	flags.StringVar(&o.TokenFile, "token-auth-file", "", "static bearer tokens, a CSV `FILE` of token,user,uid,\"groups\"")
	flags.StringVar(&o.APIKeys, "api-keys", "", "APIKey manifests: a file, or a directory tree (`PATH`)")
	addTokens(flags, &o.Tokens)
	flags.VarPF(negated{&o.IgnoreBearer}, "token-bearer", "", "take a token from Authorization: Bearer; if false, that header is left to the backend").NoOptDefVal = "true"
	flags.BoolVar(&o.Places.Basic, "token-basic-auth", false, "also take a token from the password of Authorization: Basic")
	flags.BoolVar(&o.Places.WebSocket, "token-websocket", false, "also take a token from a WebSocket subprotocol, as kube-apiserver does")
	List(flags, &o.Places.Headers, "token-headers", "also take a token from these headers, such as x-api-key")
	List(flags, &o.Places.Cookies, "token-cookies", "also take a token from these cookies")
	List(flags, &o.TrustDomains, "spiffe-trust-domains", "take identity from SPIFFE IDs in these domains; the first one's are ServiceAccounts")
	List(flags, &o.SPIFFEProxies, "spiffe-proxies", "SPIFFE IDs of peers that only pass requests on, such as an ingress gateway; they are never the user; needed with --spiffe-trust-domains, and none if there are none")
	AddAddress(flags, o)
	flags.BoolVar(&o.Anonymous, "anonymous-auth", true, "treat a request without a credential as system:anonymous")
}

// AddAddress adds the part of AddIdentity that says where the client's address is.
func AddAddress(flags *pflag.FlagSet, o *snapshot.IdentityOptions) {
	flags.BoolVar(&o.AddressPeer, "client-address-peer", false, "clients connect straight to the proxy, so policy may take its peer's IP address for theirs")
	flags.StringVar(&o.AddressHeader, "client-address-header", "", "take the client's IP address from this `HEADER`, which the proxy must overwrite")
}

func addTokens(flags *pflag.FlagSet, o *snapshot.TokenOptions) {
	flags.StringVar(&o.ConfigFile, "authentication-config", "", "JWT issuers, an AuthenticationConfiguration `FILE`")
	flags.StringArrayVar(&o.KeyFiles, "issuer-key-file", nil, "take an issuer's keys from a JWKS or PEM file, and fetch none; repeatable (`ISSUER=FILE`)")
	List(flags, &o.SystemIssuers, "system-issuers", "JWT issuers whose tokens may name system: users and groups")
	flags.DurationVar(&o.KeyRefresh, "issuer-keys-refresh-interval", keyset.DefaultRefresh, "how often to fetch an issuer's keys")
	flags.DurationVar(&o.KeyMaxAge, "issuer-keys-max-age", keyset.DefaultMaxAge, "how long to trust them while the issuer is down")
	flags.StringVar(&o.EnvoyClaimsKey, "jwt-authn-metadata-key", "", "take claims that Envoy's jwt_authn has verified, from this payload_in_metadata `KEY`")

	accounts := &o.ServiceAccounts
	List(flags, &accounts.Issuers, "service-account-issuer", "verify the ServiceAccount tokens of the cluster with this issuer")
	flags.StringArrayVar(&accounts.KeyFiles, "service-account-key-file", nil, "that cluster's keys, a PEM or JWKS `FILE`; repeatable")
	flags.StringVar(&accounts.Kubeconfig, "service-account-kubeconfig", "", "fetch them from the API server in this kubeconfig `FILE`")
	flags.BoolVar(&accounts.InCluster, "service-account-in-cluster", false, "fetch them from the pod's own API server")

	review := &o.Review
	flags.StringVar(&review.ConfigFile, "authentication-token-webhook-config-file", "", "send other tokens to the TokenReview URL in this kubeconfig `FILE`")
	Choice(flags, &review.Version, "authentication-token-webhook-version", "", "the version of TokenReview to send", "v1beta1", "v1")
	flags.DurationVar(&review.TTL, "authentication-token-webhook-cache-ttl", tokenreview.DefaultTTL, "how long to cache its answers")
	List(flags, &o.Audiences, "api-audiences", "ServiceAccount and reviewed tokens must be for one of these; needed with --service-account-issuer")
	flags.BoolVar(&o.RemoveHeader, "remove-authorization-header", true, "keep the token from the backend, in each place where one is read, unless the route has credential: keep")
}
