package scale

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	provider = flag.String("provider", "vsphere", "vsphere, aws, azure, baremetal or libvirt")
	machines = flag.String("machines", "1,100,1000", "the sizes to scale to")
	sets     = flag.String("sets", "1", "the numbers of sets to spread each size over")
	runs     = flag.Int("runs", 1, "how many runs each figure is the median of")
	pods     = flag.Int("pods", 0, "how many Pods that are not ours the cluster has")
	restTime = flag.Duration("rest", 5*time.Second, "how long to count calls and writes at rest")
	profiles = flag.String("profiles", "", "a folder for CPU profiles")
)

func numbers(b *testing.B, name, list string) (all []int) {
	for text := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < 1 {
			b.Fatalf("-%s must list numbers above 0, not %q", name, text)
		}
		all = append(all, n)
	}
	return all
}

// BenchmarkScale gives each measurement a new cluster and cloud.
func BenchmarkScale(b *testing.B) {
	if *runs < 1 {
		b.Fatalf("-runs must be above 0, not %d", *runs)
	}
	var results table
	sizes, spreads := numbers(b, "machines", *machines), numbers(b, "sets", *sets)
	for _, n := range sizes {
		for range *runs {
			var limit cost
			if *provider == "vsphere" {
				b.Run(fmt.Sprint("baseline/", n), func(b *testing.B) {
					limit = newRig(b, *provider, n, 1).runBaseline(n)
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(limit.seconds, "up-s")
				})
			}
			for _, sets := range spreads {
				column := strconv.Itoa(n)
				if sets > 1 {
					column += fmt.Sprintf(" in %d sets", sets)
				}
				b.Run(*provider+"/"+column, func(b *testing.B) { results.add(column, upAndDown(b, n, sets, limit)) })
			}
		}
	}
	fmt.Printf("\n%s\n", &results)
}

// upAndDown takes n Machines to Running, lets them rest, restarts Millwright, and deletes them. limit is the baseline's cost, if it ran.
func upAndDown(b *testing.B, n, sets int, limit cost) (figures []figure) {
	r := newRig(b, *provider, n, sets)
	peak := func() float64 { return r.controller.peakMiB() + r.actuator.peakMiB() }
	stop := r.profile(*profiles, fmt.Sprint(*provider, "-", n, "-up"))
	up := r.measure(func() { r.scale(n) })
	stop()
	rest := r.rest(*restTime)
	firstPeak := peak()
	seenAfter, changes := r.restartAll(n)
	stop = r.profile(*profiles, fmt.Sprint(*provider, "-", n, "-down"))
	down := r.measure(func() { r.scale(0) })
	stop()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(up.seconds, "up-s")
	b.ReportMetric(down.seconds, "down-s")

	each := 1 / float64(n)
	if limit.seconds > 0 {
		figures = []figure{
			{"The baseline to `Running`, s", limit.seconds},
			{"To `Running`, in baselines", up.seconds / limit.seconds},
			{"Deleted, in baselines", down.seconds / limit.seconds},
			{"CPU of controller and actuator, up, in baselines", up.ourCPU() / limit.seconds},
		}
	}
	return append(figures, []figure{
		{"To `Running`, s", up.seconds},
		{"Deleted, s", down.seconds},
		{"Peak resident memory of controller and actuator, MiB", max(firstPeak, peak())},
		{"Up, for each: API writes", up.writes * each},
		{"Up, for each: cloud calls", up.cloudCalls * each},
		{"Up, for each: allocations", up.allocations * each},
		{"Up, for each: CPU of the controller, ms", 1000 * up.controllerCPU * each},
		{"Up, for each: CPU of the actuator, ms", 1000 * up.actuatorCPU * each},
		{"Up, for each: CPU of the API server, ms", 1000 * up.apiServerCPU * each},
		{"Up, for each: CPU of simulator and stand-ins, ms", 1000 * up.sandboxCPU * each},
		{"Down, for each: API writes", down.writes * each},
		{"Down, for each: cloud calls", down.cloudCalls * each},
		{"Down, for each: allocations", down.allocations * each},
		{"Down, for each: CPU of controller and actuator, ms", 1000 * down.ourCPU() * each},
		{"Down, for each: CPU of the API server, ms", 1000 * down.apiServerCPU * each},
		{"At rest: API writes", rest.writes},
		{"At rest: cloud calls a minute", 60 * rest.cloudCalls / rest.seconds},
		{"At rest: CPU of controller and actuator, % of a core", 100 * rest.ourCPU() / rest.seconds},
		{"After a restart: until all are seen, s", seenAfter.Seconds()},
		{"After a restart: writes to Machines", float64(changes)},
	}...)
}

// The limits have room for a loaded machine, on which calls that are shared or repeated grow in number.
func TestCostOfEachMachine(t *testing.T) {
	const n = 50
	r := newRig(t, "vsphere", n, 1)
	check := func(way string, got, least, most cost) {
		for what, c := range map[string]struct{ got, least, most float64 }{
			"writes":        {got.writes / n, least.writes, most.writes},
			"vCenter calls": {got.cloudCalls / n, least.cloudCalls, most.cloudCalls},
			"allocations":   {got.allocations / n, least.allocations, most.allocations},
		} {
			if c.got < c.least || c.got > c.most {
				t.Errorf("on the way %s, each Machine took %.1f %s, want %.0f to %.0f", way, c.got, what, c.least, c.most)
			}
		}
	}
	check("up", r.measure(func() { r.scale(n) }), cost{writes: 5, cloudCalls: 2, allocations: 1000}, cost{writes: 9, cloudCalls: 11, allocations: 30_000})
	rest := r.rest(5 * time.Second)
	if rest.writes > 0 { // An event or a status from the way up may have come late.
		rest = r.rest(5 * time.Second)
	}
	if rest.writes > 0 || rest.cloudCalls >= n/2 {
		t.Errorf("at rest there were %.0f writes and %.0f vCenter calls", rest.writes, rest.cloudCalls)
	}
	if _, changes := r.restartAll(n); changes >= n/2 {
		t.Errorf("a restart changed Machines %d times", changes)
	}
	check("down", r.measure(func() { r.scale(0) }), cost{writes: 3, cloudCalls: 2, allocations: 1000}, cost{writes: 7, cloudCalls: 15, allocations: 25_000})

	// The collector's calls are shared, so their number depends on the clock.
	before := r.VCenter.MethodCalls()
	limit, own := r.runBaseline(n), 0
	for method, calls := range r.VCenter.MethodCalls() {
		if calls -= before[method]; calls >= n && method != "WaitForUpdatesEx" && method != "ModifyListView" {
			own += calls / n
		}
	}
	if limit.writes != 7*n || own != 4 {
		t.Errorf("the baseline took %.0f writes for %d Machines, and %d vCenter calls for each", limit.writes, n, own)
	}
}

func TestLibvirtCallsAreCounted(t *testing.T) {
	r := newRig(t, "libvirt", 1, 1)
	if up := r.measure(func() { r.scale(1) }); up.cloudCalls < 4 {
		t.Errorf("a domain with two volumes took %.0f calls", up.cloudCalls)
	}
}
