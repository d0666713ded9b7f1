package launcher

import (
	"strconv"
	"testing"
	"time"
)

func TestCachedDenialExpires(t *testing.T) {
	var cache approvalCache
	start := time.Now()
	cache.storeAnswer(approvalKey{destination: "denied"}, No, start)
	cache.storeAnswer(approvalKey{destination: "approved"}, ForSession, start)
	for destination, expected := range map[string]bool{"denied": false, "approved": true} {
		_, found := cache.lookupAnswer(approvalKey{destination: destination}, start.Add(denialCacheTTL))
		if found != expected {
			t.Errorf("%s: found = %t after the TTL, expected %t", destination, found, expected)
		}
	}
}

func TestApprovalCacheEvictsDenialsFirst(t *testing.T) {
	var cache approvalCache
	start := time.Now()
	approved := approvalKey{destination: "approved"}
	cache.storeAnswer(approved, ForSession, start)
	for index := range maxCachedAnswers + 10 {
		cache.storeAnswer(approvalKey{destination: strconv.Itoa(index)}, No, start.Add(time.Duration(index+1)))
	}
	if len(cache.answers) != maxCachedAnswers {
		t.Errorf("the cache has %d answers, expected %d", len(cache.answers), maxCachedAnswers)
	}
	if answer, _ := cache.lookupAnswer(approved, start); answer != ForSession {
		t.Errorf("the oldest approval is %d, expected ForSession", answer)
	}
}
