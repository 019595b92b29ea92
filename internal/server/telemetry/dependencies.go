package telemetry

import (
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

func collectCluster(s scrape, status cluster.Status) {
	s.gauge("cluster_staleness_seconds", "Time since the cluster's policy was known to be complete.").set(status.Staleness.Seconds())
	s.gauge("cluster_stale", "Whether that is past --policy-max-staleness, so that checks get 503.").set(oneIf(status.Stale))
	s.gauge("cluster_failing", "Whether a request to the cluster has failed, and not succeeded since.").set(oneIf(status.Err != nil))
	objects := s.gauge("cluster_objects", "Objects kept from the cluster.", "resource")
	for resource, count := range status.Objects {
		objects.set(float64(count), resource)
	}
}

func collectWebhooks(s scrape, webhooks []*webhook.Authorizer) {
	questions := s.counter("webhook_questions_total", "Questions that reached a webhook in the chain.", "webhook", "result")
	waits := s.counter("webhook_misses_total", "Cache misses that shared a call, found no room for one, or gave up on theirs.", "webhook", "result")
	calls := s.counter("webhook_calls_total", "Requests to a webhook, retries included.", "webhook", "result")
	seconds := s.counter("webhook_call_seconds_total", "Time spent in those requests.", "webhook")
	entries := s.gauge("webhook_cache_entries", "Cached answers of a webhook.", "webhook")
	inFlight := s.gauge("webhook_calls_in_flight", "Calls that wait for a webhook.", "webhook")
	for _, w := range webhooks {
		name, stats := w.Name(), w.Stats()
		questions.add(stats.Skipped, name, "skipped")
		questions.add(stats.MatchErrors, name, "match_error")
		questions.add(stats.CacheHits, name, "hit")
		questions.add(stats.CacheMisses, name, "miss")
		waits.add(stats.Shared, name, "shared")
		waits.add(stats.Overloaded, name, "overloaded")
		waits.add(stats.Abandoned, name, "abandoned")
		calls.add(stats.Calls.Allowed, name, "allowed")
		calls.add(stats.Calls.Denied, name, "denied")
		calls.add(stats.Calls.NoOpinion, name, "no_opinion")
		calls.add(stats.Calls.TimedOut, name, "timeout")
		calls.add(stats.Calls.Failed, name, "failure")
		seconds.set(stats.CallTime.Seconds(), name)
		entries.set(float64(stats.CacheEntries), name)
		inFlight.set(float64(stats.InFlight), name)
	}
}

func collectTokens(s scrape, tokens authn.Stats) {
	keys := s.gauge("issuer_keys", "Signing keys held for an issuer.", "issuer")
	fetches := s.counter("issuer_key_fetches_total", "Fetches of an issuer's keys.", "issuer", "result")
	failing := s.gauge("issuer_failing", "Whether the last fetch of an issuer's keys failed.", "issuer")
	fetched := s.gauge("issuer_keys_fetched_timestamp_seconds", "When an issuer last confirmed its keys.", "issuer")
	for issuer, stats := range tokens.Issuers {
		keys.set(float64(stats.Keys), issuer)
		fetches.add(stats.Succeeded, issuer, "success")
		fetches.add(stats.Failed, issuer, "failure")
		failing.set(oneIf(stats.Err != nil), issuer)
		if !stats.Fetched.IsZero() {
			fetched.set(timestamp(stats.Fetched), issuer)
		}
	}
	if len(tokens.Issuers) > 0 {
		collectTokenCache(s, "jwt", tokens.Verified)
	}
	collectAsker(s, "tokenreview", "the TokenReview service", tokens.Review)
	collectAsker(s, "introspection", "the introspection endpoint", tokens.Introspection)
}

func collectAsker(s scrape, name, server string, stats *tokencache.Stats) {
	if stats == nil {
		return
	}
	collectTokenCache(s, name, stats.Cache)
	calls := s.counter(name+"_calls_total", "Requests to "+server+", retries included.", "result")
	calls.add(stats.Accepted, "accepted")
	calls.add(stats.Refused, "refused")
	calls.add(stats.Failed, "failure")
	waits := s.counter(name+"_misses_total", "Cache misses that shared a call, or found no room for one.", "result")
	waits.add(stats.Shared, "shared")
	waits.add(stats.Overloaded, "overloaded")
}

func collectTokenCache(s scrape, cache string, stats remote.CacheStats) {
	lookups := s.counter("token_cache_lookups_total", "Lookups of a token among those already checked.", "cache", "result")
	lookups.add(stats.Hits, cache, "hit")
	lookups.add(stats.Misses, cache, "miss")
	s.gauge("token_cache_entries", "Tokens whose outcome is cached.", "cache").set(float64(stats.Entries), cache)
}
