package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

// Kubernetes' own limits for one cluster.
const largestNodes, largestPods = 5000, 150_000

// BenchmarkLargestCluster runs the real program against the fake API server.
// An operation is one pod change, from its event to the first check that shows it.
func BenchmarkLargestCluster(b *testing.B) {
	api := fakeapi.Start(b, fakeapi.Reader("reader", "pods"))
	bulk := bulkOfAPod()
	for i := range largestPods {
		pod := workloadPod(i, bulk)
		api.Put(pod)
		if i%10 == 0 {
			claim := &corev1.ObjectReference{Namespace: pod.Namespace, Name: "data-" + pod.Name}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
			api.Put(fakeapi.Bind(pod.Name, "reader"),
				&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + pod.Name}, Spec: corev1.PersistentVolumeSpec{ClaimRef: claim}})
		}
	}
	started := time.Now()
	s := testkit.Start(b, testkit.TrustHeaders("--decision-log=off", "--policy-kubeconfig="+api.Kubeconfig)...)
	load, loadCPU := time.Since(started), cpuTime(s.Pid())
	s.WaitForLog(fmt.Sprintf(`"pods":%d`, largestPods))

	var busy, slowest time.Duration
	for i := 0; b.Loop(); i++ {
		node, secret := fmt.Sprint("node-", i%largestNodes), fmt.Sprint("fresh-", i)
		request := readSecret("system:node:"+node, secret)
		// One change without checks is for the CPU time. The rests keep changes
		// apart, or this would time the pause that merges bursts.
		b.StopTimer()
		time.Sleep(50 * time.Millisecond)
		before := cpuTime(s.Pid())
		api.Put(fakeapi.Pod("unwatched", node, "other-"+secret))
		time.Sleep(50 * time.Millisecond)
		busy += cpuTime(s.Pid()) - before
		b.StartTimer()

		changed := time.Now()
		api.Put(fakeapi.Pod("watched", node, secret))
		for s.Send(request).Status != http.StatusOK {
			if time.Since(changed) > testkit.Patience {
				b.Fatal("the change never showed")
			}
		}
		slowest = max(slowest, time.Since(changed))
	}
	b.ReportMetric(load.Seconds(), "load-s")
	b.ReportMetric(loadCPU.Seconds(), "load-cpu-s")
	b.ReportMetric(float64(busy.Microseconds())/float64(b.N), "cpu-µs/change")
	b.ReportMetric(float64(slowest.Microseconds())/1000, "slowest-ms")
	b.ReportMetric(peakMiB(s.Pid()), "peak-MiB")

	// After a restart of the API server, the old pods and the new list are in memory together.
	api.Behave(fakeapi.Behaviour{Refuse: map[string]int{"watch": http.StatusTooManyRequests}})
	api.Disconnect()
	api.Put(fakeapi.Pod("watched", "n1", "db"))
	api.Forget()
	api.Behave(fakeapi.Behaviour{})
	comesToAnswer(b, s, "system:node:n1", http.StatusOK)
	if lists := api.Requests("list pods"); lists < 2 {
		b.Fatalf("pods were listed %d times", lists)
	}
	b.ReportMetric(peakMiB(s.Pid()), "relist-peak-MiB")
}

// workloadPod is one of a Deployment's ten. It uses an account, two secrets and two config maps.
func workloadPod(i int, bulk *corev1.Pod) *corev1.Pod {
	app, pod := fmt.Sprint("application-", i/10), *bulk
	pod.Namespace, pod.Name = fmt.Sprint("namespace-", i/300), fmt.Sprintf("%s-7d9f8c6b54-%05x", app, i)
	pod.Spec.NodeName, pod.Spec.ServiceAccountName = fmt.Sprint("node-", i%largestNodes), app
	pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "registry"}}
	configMap := func(name string) corev1.Volume {
		return corev1.Volume{VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	}
	pod.Spec.Volumes = []corev1.Volume{
		configMap("kube-root-ca.crt"), configMap(app + "-config"),
		{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: app + "-credentials"}}},
	}
	return &pod
}

// bulkOfAPod is about 4 KB that the graph has no use for.
func bulkOfAPod() *corev1.Pod {
	container := corev1.Container{Name: "main", Image: "registry.example.com/team/application:1.2.3"}
	for i := range 20 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("v", 30)})
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"app": "application", "pod-template-hash": "7d9f8c6b54"},
			Annotations: map[string]string{"example.com/notes": strings.Repeat("n", 2000)},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{container, container}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: make([]corev1.PodCondition, 5)},
	}
}

func cpuTime(pid int) (total time.Duration) {
	for _, path := range testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var running time.Duration
		testkit.Must(fmt.Sscan(string(testkit.Must(os.ReadFile(path))), &running))
		total += running
	}
	return total
}

func peakMiB(pid int) (kib float64) {
	_, rest, _ := strings.Cut(string(testkit.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	testkit.Must(fmt.Sscan(rest, &kib))
	return kib / 1024
}
