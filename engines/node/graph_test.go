package node_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
)

func decode[T any](t *testing.T, fields string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), object); err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return object
}

func pod(t *testing.T, fields string) *node.Object {
	return node.FromPod(decode[corev1.Pod](t, fields))
}

// web is the pod dev/web on n1.
func web(t *testing.T, spec string) *node.Object {
	return pod(t, "metadata: {namespace: dev, name: web}, spec: {nodeName: n1, "+spec+"}")
}

func volume(t *testing.T, name, spec string) *node.Object {
	return node.FromPersistentVolume(decode[corev1.PersistentVolume](t, "metadata: {name: "+name+"}, spec: {"+spec+"}"))
}

func attachment(name, host string) *node.Object {
	return node.FromVolumeAttachment(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.VolumeAttachmentSpec{NodeName: host}})
}

func slice(name string, host *string) *node.Object {
	return node.FromResourceSlice(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.ResourceSliceSpec{NodeName: host}})
}

// related lists what n1 is related to, and checks that it may get each.
func related(t *testing.T, z *node.Authorizer) []string {
	t.Helper()
	var objects []string
	for r := range z.Relations() {
		object := strings.TrimSuffix(r.Resource+"."+r.APIGroup, ".") + " " + path.Join(r.Namespace, r.Name)
		if r.Node != "n1" {
			continue
		}
		if got := ask(t, z, "get", object); got.Verdict != engines.Allow {
			t.Errorf("%s is related, but: %+v", object, got)
		}
		objects = append(objects, object)
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}

func expectRelated(t *testing.T, what string, z *node.Authorizer, want ...string) {
	t.Helper()
	want = slices.DeleteFunc(slices.Sorted(slices.Values(want)), func(object string) bool { return object == "" })
	if got := related(t, z); !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func TestWhatAPodGivesItsNode(t *testing.T) {
	const secret, configMap = "secrets dev/x", "configmaps dev/x"
	specs := map[string]string{
		`serviceAccountName: x, serviceAccount: old`:          "serviceaccounts dev/x",
		`serviceAccount: x`:                                   "serviceaccounts dev/x",
		`imagePullSecrets: [{name: x}, {name: ""}]`:           secret,
		`resourceClaims: [{name: gpu, resourceClaimName: x}]`: "resourceclaims.resource.k8s.io dev/x",
	}
	for _, containers := range []string{"containers", "initContainers", "ephemeralContainers"} {
		specs[containers+`: [{env: [{value: a}, {valueFrom: {secretKeyRef: {name: x}}}]}]`] = secret
		specs[containers+`: [{env: [{valueFrom: {configMapKeyRef: {name: x}}}]}]`] = configMap
		specs[containers+`: [{}, {envFrom: [{secretRef: {name: x}}]}]`] = secret
		specs[containers+`: [{envFrom: [{configMapRef: {name: x}}]}]`] = configMap
	}
	for source, want := range map[string]string{
		`secret: {secretName: x}`:                        secret,
		`azureFile: {secretName: x}`:                     secret,
		`csi: {nodePublishSecretRef: {name: x}}`:         secret,
		`projected: {sources: [{secret: {name: x}}]}`:    secret,
		`projected: {sources: [{configMap: {name: x}}]}`: configMap,
		`configMap: {name: x}`:                           configMap,
		`persistentVolumeClaim: {claimName: x}`:          "persistentvolumeclaims dev/x",
		`name: scratch, ephemeral: {}`:                   "persistentvolumeclaims dev/web-scratch",
		`csi: {}`:                                        "",
		`emptyDir: {}`:                                   "",
	} {
		specs["volumes: [{"+source+"}]"] = want
	}
	for driver := range strings.FieldsSeq("cephfs cinder flexVolume iscsi rbd scaleIO storageos") {
		specs["volumes: [{"+driver+": {secretRef: {name: x}}}]"] = secret
	}
	for spec, want := range specs {
		expectRelated(t, spec, node.New([]*node.Object{web(t, spec)}), "pods dev/web", want)

		mirror := pod(t, `metadata: {namespace: dev, name: web, annotations: {kubernetes.io/config.mirror: ""}}, spec: {nodeName: n1, `+spec+"}")
		expectRelated(t, "a mirror pod with "+spec, node.New([]*node.Object{mirror}), "pods dev/web")
	}
}

func TestAGeneratedClaimIsNamedByThePodsStatus(t *testing.T) {
	for status, want := range map[string]string{
		`resourceClaimStatuses: [{name: nic, resourceClaimName: other}, {name: gpu, resourceClaimName: x}]`: "resourceclaims.resource.k8s.io dev/x",
		`resourceClaimStatuses: [{name: gpu}]`:                "",
		`extendedResourceClaimStatus: {resourceClaimName: x}`: "resourceclaims.resource.k8s.io dev/x",
	} {
		p := pod(t, `metadata: {namespace: dev, name: web}, spec: {nodeName: n1, resourceClaims: [{name: gpu, resourceClaimTemplateName: t}]}, status: {`+status+"}")
		expectRelated(t, status, node.New([]*node.Object{p}), "pods dev/web", want)
	}
}

func TestWhatAVolumeGivesTheNodesOfItsClaim(t *testing.T) {
	const named, besideClaim = "secrets storage/x", "secrets dev/x"
	sources := map[string]string{
		`csi: {nodePublishSecretRef: {namespace: storage, name: x}}`:       named,
		`csi: {nodeStageSecretRef: {namespace: storage, name: x}}`:         named,
		`csi: {nodeExpandSecretRef: {namespace: storage, name: x}}`:        named,
		`csi: {nodePublishSecretRef: {name: x}}`:                           "",
		`csi: {controllerPublishSecretRef: {namespace: storage, name: x}}`: "",
		`csi: {controllerExpandSecretRef: {namespace: storage, name: x}}`:  "",
		`azureFile: {secretNamespace: storage, secretName: x}`:             named,
		`azureFile: {secretName: x}`:                                       besideClaim,
	}
	for driver, withoutNamespace := range map[string]string{
		"cephfs": besideClaim, "flexVolume": besideClaim, "iscsi": besideClaim, "rbd": besideClaim, "scaleIO": besideClaim, "cinder": "", "storageos": "",
	} {
		sources[driver+`: {secretRef: {namespace: storage, name: x}}`] = named
		sources[driver+`: {secretRef: {name: x}}`] = withoutNamespace
		sources[driver+`: {}`] = ""
	}
	user := web(t, `volumes: [{persistentVolumeClaim: {claimName: data}}]`)
	for source, want := range sources {
		z := node.New([]*node.Object{
			user, volume(t, "bound", `claimRef: {namespace: dev, name: data}, `+source),
			volume(t, "elsewhere", `claimRef: {namespace: prod, name: data}, `+source), volume(t, "unbound", source),
		})
		expectRelated(t, source, z, "pods dev/web", "persistentvolumeclaims dev/data", "persistentvolumes bound", want)
	}
}

// distinct are objects of which no two give the same access.
func distinct(t *testing.T) []*node.Object {
	return []*node.Object{
		web(t, `imagePullSecrets: [{name: a}, {name: b}]`),
		web(t, `imagePullSecrets: [{name: ab}]`),
		web(t, `volumes: [{configMap: {name: ab}}]`),
		web(t, `imagePullSecrets: [{name: a}], volumes: [{persistentVolumeClaim: {claimName: a}}]`),
		pod(t, `metadata: {namespace: dev, name: web}, spec: {nodeName: n2, imagePullSecrets: [{name: ab}]}`),
		pod(t, `metadata: {namespace: dev, name: web}`),
		pod(t, `metadata: {namespace: de, name: vweb}`),
		volume(t, "a", ``),
		volume(t, "a", `claimRef: {namespace: dev, name: a}`),
		volume(t, "a", `claimRef: {namespace: dev, name: b}`),
		volume(t, "b", `claimRef: {namespace: dev, name: a}, rbd: {secretRef: {name: c}}`),
		attachment("a", "n1"), slice("a", new("n1")), slice("a", nil),
	}
}

func TestObjectsAreEqualIfTheyGiveTheSameAccess(t *testing.T) {
	again := distinct(t)
	again[0] = web(t, `hostname: h, volumes: [{secret: {secretName: b}}], imagePullSecrets: [{name: b}, {name: a}]`)
	again[0].File, again[0].Line = "pods.yaml", 7
	for i, a := range distinct(t) {
		for j, b := range again {
			if a.Equal(b) != (i == j) || (a.Digest() == b.Digest()) != (i == j) {
				t.Errorf("objects %d and %d: Equal = %t, same digest = %t", i, j, a.Equal(b), a.Digest() == b.Digest())
			}
		}
	}
}

func TestWithEqualsARebuildAndKeepsTheOldGraph(t *testing.T) {
	objects, random := distinct(t), rand.New(rand.NewPCG(1, 1))
	z, present := node.New(nil), []*node.Object{}
	for step := range 200 {
		var removed, added, next []*node.Object
		for _, o := range objects {
			switch was, flips := slices.Contains(present, o), random.IntN(4) == 0; {
			case was && flips:
				removed = append(removed, o)
			case flips:
				added, next = append(added, o), append(next, o)
			case was:
				next = append(next, o)
			}
		}
		changed := z.With(removed, added)
		expectRelated(t, fmt.Sprint("the graph before step ", step), z, related(t, node.New(present))...)
		expectRelated(t, fmt.Sprint("the graph after step ", step), changed, related(t, node.New(next))...)
		z, present = changed, next
	}
}
