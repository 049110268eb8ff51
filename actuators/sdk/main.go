package sdk

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Main is the whole of an actuator's main function. It parses the command line,
// calls build, and serves the result until SIGINT or SIGTERM. Define the
// actuator's own flags on [flag.CommandLine] first. The context that build gets
// stays live until the last call has ended.
func Main(build func(context.Context) (Actuator, error)) {
	var o options
	flag.StringVar(&o.listen, "listen", "", "where to serve the controller: unix:///path (required)")
	flag.StringVar(&o.metrics, "metrics-bind-address", off, "host:port for Prometheus metrics; 0 turns them off")
	flag.StringVar(&o.probes, "health-probe-bind-address", off, "host:port for /healthz and /readyz; 0 turns them off")
	flag.TextVar(&o.level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	version := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *version {
		fmt.Println(buildVersion())
		return
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: o.level})))
	if err := o.run(build); err != nil {
		slog.Error("actuator stopped", "error", err)
		os.Exit(1)
	}
}

// off is the address that turns an HTTP endpoint off.
const off = "0"

type options struct {
	listen, metrics, probes string
	level                   slog.Level
}

func (o options) run(build func(context.Context) (Actuator, error)) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if o.listen == "" {
		return errors.New("--listen is required, for example --listen unix:///run/millwright/actuator.sock")
	}
	alive, cancel := context.WithCancel(context.Background())
	defer cancel()
	actuator, err := build(alive)
	if err != nil {
		return err
	}
	if closer, ok := actuator.(io.Closer); ok {
		defer func() { err = errors.Join(err, closer.Close()) }()
	}
	serving, stop := signal.NotifyContext(alive, os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := Listen(serving, o.listen)
	if err != nil {
		return err
	}
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", promhttp.Handler())
	if err := errors.Join(serveHTTP(alive, o.metrics, metrics), serveHTTP(alive, o.probes, probes(serving))); err != nil {
		return errors.Join(err, listener.Close())
	}
	slog.Info("serving", "actuator", actuator.Info().Name, "address", o.listen)
	return Serve(serving, listener, actuator, slog.Default())
}

func probes(serving context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if serving.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// serveHTTP serves in the background until the context ends.
func serveHTTP(ctx context.Context, address string, handler http.Handler) error {
	if address == off {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("HTTP endpoint stopped", "address", address, "error", err)
		}
	}()
	return nil
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
