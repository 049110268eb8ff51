package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeOptions shape a Node.
type NodeOptions struct {
	Name   string
	Labels map[string]string
	System System
	// Prepare changes the image.
	Prepare func(root string) error
	// Ignition is applied at the first boot.
	Ignition *types.Config
	// KernelArguments are on the kernel command line at the first boot.
	KernelArguments []string
	// ConfirmTimeout, if set, is the agent's --confirm-timeout.
	ConfirmTimeout time.Duration
	// Kubeconfig is the agent's. The default is the Sandbox's.
	Kubeconfig string
}

// Node is a simulated host, with the real agent in a folder of its own.
// It ships the units chronyd, crio, kubelet and sshd. Like a Pod, the agent starts only if the kubelet works.
type Node struct {
	Name, Root string

	api     client.Client
	reboots atomic.Int32
	unplug  context.CancelFunc
	stopped chan struct{}
	failure error // Set before stopped is closed.

	muted atomic.Bool

	// These are the run loop's.
	kubeconfig           string
	bootID, reportedBoot string
	kubeletRuns          bool
	renewed              time.Time
	guard                Process
	guardRun             string

	mu    sync.Mutex
	agent *Process
	down  bool
	held  chan struct{}
}

// addingNode guards a Sandbox's list of things to stop against parallel tests.
var addingNode sync.Mutex

// AddNode makes a Ready Node, and starts its agent.
func (s *Sandbox) AddNode(ctx context.Context, o NodeOptions) (*Node, error) {
	n := &Node{Name: o.Name, Root: filepath.Join(s.Dir, "nodes", o.Name), api: s.Client, stopped: make(chan struct{})}
	n.agent = &Process{
		path: filepath.Join(s.options.Bin, "millwright-agent"),
		log:  filepath.Join(s.Dir, "millwright-agent-"+o.Name+".log"),
		args: []string{"--node-name", o.Name, "--root", n.Root, "--chroot=false", "--kubeconfig", cmp.Or(o.Kubeconfig, s.Kubeconfig), "--log-level", "debug", "--settle-time=150ms"},
	}
	if o.ConfirmTimeout > 0 {
		n.agent.AddArgs("--confirm-timeout", o.ConfirmTimeout.String())
	}
	n.guard.log = filepath.Join(s.Dir, "millwright-guard-"+o.Name+".log")
	if err := n.firstBoot(ctx, o, s.Kubeconfig); err != nil {
		return nil, fmt.Errorf("preparing node %s: %w", o.Name, err)
	}
	object := Host{Name: o.Name}.Node(corev1.ConditionTrue)
	object.Status.NodeInfo.BootID, n.reportedBoot = n.bootID, n.bootID
	maps.Copy(object.Labels, o.Labels)
	if err := s.Client.Create(ctx, object); err != nil {
		return nil, err
	}
	ctx, n.unplug = context.WithCancel(context.WithoutCancel(ctx))
	go n.run(ctx)
	addingNode.Lock()
	defer addingNode.Unlock()
	s.onStop(func() error {
		n.Stop()
		return n.failure
	})
	return n, n.StartAgent()
}

// firstBoot ends once the host stays up.
func (n *Node) firstBoot(ctx context.Context, o NodeOptions, kubeconfigPath string) error {
	kubeconfig, err := os.ReadFile(kubeconfigPath)
	n.kubeconfig = string(kubeconfig)
	if err = errors.Join(err, n.install(ctx, o, kubeconfig)); err == nil && o.Prepare != nil {
		err = o.Prepare(n.Root)
	}
	if err == nil && o.Ignition != nil {
		err = n.ignite(ctx, o.Ignition, o.System)
	}
	if err = errors.Join(err, n.write("var/log/calls", "", 0o644)); err == nil {
		err = n.boot(ctx)
	}
	for ; err == nil && n.rebootRequested(); err = n.boot(ctx) {
		if n.reboots.Add(1) > 3 {
			return errors.New("it reboots again and again")
		}
	}
	return err
}

func (n *Node) run(ctx context.Context) {
	defer close(n.stopped)
	defer n.guard.Kill()
	for tick := time.Tick(25 * time.Millisecond); n.failure == nil; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := n.tend(ctx); err != nil && ctx.Err() == nil {
			n.failure = fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
}

// tend does what the host's systemd and kubelet would.
func (n *Node) tend(ctx context.Context) error {
	if n.rebootRequested() {
		if err := n.reboot(ctx); err != nil {
			return err
		}
	}
	if err := n.tendGuard(); err != nil {
		return err
	}
	_ = n.tendKubelet(ctx) // Like a real one, it outlasts the API server.
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down && (n.kubeletReports() || n.kubeletRuns && n.muted.Load()) {
		n.down = false
		return n.agent.Start()
	}
	return nil
}

func (n *Node) reboot(ctx context.Context) error {
	n.mu.Lock()
	n.agent.Kill()
	held := n.held
	n.down, n.held = true, nil
	n.mu.Unlock()
	n.guard.Kill()
	n.guardRun = ""
	if !n.muted.Load() {
		if err := n.setReady(ctx, corev1.ConditionUnknown); err != nil {
			return err
		}
	}
	if held != nil {
		select {
		case <-held:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer n.reboots.Add(1)
	return n.boot(ctx)
}

const guardUnit = "millwright-guard.service"

var execStart = regexp.MustCompile(`(?m)^ExecStart=(.*)$`)

// tendGuard runs the one unit that is a real program, with the Node's folder for its root.
func (n *Node) tendGuard() error {
	run, _ := n.unitRun(guardUnit)
	command := execStart.FindStringSubmatch(n.read(unitDir + guardUnit))
	if run == "" || run == n.guardRun || command == nil {
		return nil
	}
	n.guard.Kill()
	words := strings.Fields(command[1])
	n.guardRun, n.guard.path, n.guard.args = run, filepath.Join(n.Root, words[0]), slices.Concat(words[1:], []string{"--root=" + n.Root})
	if err := n.guard.Start(); !errors.Is(err, fs.ErrNotExist) { // The update may have ended meanwhile.
		return err
	}
	return nil
}

// Reboots is how often the host has come back up.
func (n *Node) Reboots() int { return int(n.reboots.Load()) }

// HoldReboot keeps the host down at its next reboot, until release is called.
func (n *Node) HoldReboot() (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	held := make(chan struct{})
	n.held = held
	return sync.OnceFunc(func() { close(held) })
}

// KillAgent sends SIGKILL. A reboot starts the agent again, as StartAgent does.
func (n *Node) KillAgent() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.agent.Kill()
}

// StartAgent starts the agent, unless it runs or the host is down.
func (n *Node) StartAgent() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down || n.agent.cmd != nil {
		return nil
	}
	return n.agent.Start()
}

// Stop ends the agent, and all reboots.
func (n *Node) Stop() {
	n.unplug()
	<-n.stopped
	n.KillAgent()
}
