package cloudsim

import (
	"net/http"
	"time"
)

// WithLatency delays each call. One whose caller has left still takes effect.
func WithLatency(latency time.Duration, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		<-time.After(latency)
		serve(w, r)
	}
}
