//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func (d dice) graph() (objects []object) {
	for name := range strings.FieldsSeq(names) {
		for namespace := range strings.FieldsSeq(namespaces) {
			objects = append(objects, d.pod(namespace, name))
		}
		volume := persistentVolume(name, d.persistentSource())
		if d.chance(90) {
			volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: d.word(namespaces), Name: d.word("a b")}
		}
		objects = append(objects, volume, volumeAttachment(name, d.word(nodes)), resourceSlice(name, d.word(nodes+" -")))
	}
	return objects
}

func pod(namespace, name, node string, volumes ...corev1.Volume) *corev1.Pod {
	return &corev1.Pod{TypeMeta: typed("v1", "Pod"), ObjectMeta: named(namespace, name), Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "main"}}, Volumes: volumes,
	}}
}

func (d dice) pod(namespace, name string) *corev1.Pod {
	p := pod(namespace, name, d.word(nodes+" "+nodes+" -"), times(d.IntN(3), d.volume)...)
	p.Spec.ServiceAccountName = d.word(names + " -")
	if d.chance(20) {
		p.Spec.ImagePullSecrets = append(p.Spec.ImagePullSecrets, *d.reference())
	}
	if d.chance(30) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{
			{Name: "named", ResourceClaimName: new(d.word(names))}, {Name: "pending", ResourceClaimTemplateName: new(d.word(names))},
		}
	}
	if d.chance(50) {
		p.Spec.Volumes = append(p.Spec.Volumes, claimVolume(d.word("a b")))
	}
	if p.Spec.NodeName != "" && d.chance(10) {
		p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "true"}
		p.Spec.ResourceClaims = nil
	}
	p.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "init"}}
	d.environment(&p.Spec.InitContainers[0])
	d.environment(&p.Spec.Containers[0])
	return p
}

func (d dice) reference() *corev1.LocalObjectReference {
	return &corev1.LocalObjectReference{Name: d.word(names)}
}

func (d dice) environment(c *corev1.Container) {
	switch ref := *d.reference(); d.IntN(8) {
	case 0:
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref}}}
	case 1:
		c.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: ref}}}
	case 2:
		c.Env = []corev1.EnvVar{{Name: "V", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: ref, Key: "k"}}}}
	case 3:
		c.Env = []corev1.EnvVar{{Name: "V", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: ref, Key: "k"}}}}
	}
}

func claimVolume(claim string) corev1.Volume {
	return corev1.Volume{Name: "claimed", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}

func oneGibibyte() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
}

func (d dice) volume(i int) corev1.Volume {
	ref, monitors := d.reference(), []string{"monitor"}
	sources := []corev1.VolumeSource{
		{Secret: &corev1.SecretVolumeSource{SecretName: ref.Name}},
		{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: *ref}},
		{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{Secret: &corev1.SecretProjection{LocalObjectReference: *ref}}, {ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: *d.reference()}},
		}}},
		{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Resources: corev1.VolumeResourceRequirements{Requests: oneGibibyte()},
		}}}},
		{CSI: &corev1.CSIVolumeSource{Driver: "csi.example.com", NodePublishSecretRef: ref}},
		{AzureFile: &corev1.AzureFileVolumeSource{SecretName: ref.Name, ShareName: "share"}},
		{CephFS: &corev1.CephFSVolumeSource{Monitors: monitors, SecretRef: ref}},
		{RBD: &corev1.RBDVolumeSource{CephMonitors: monitors, RBDImage: "image", SecretRef: ref}},
		{Cinder: &corev1.CinderVolumeSource{VolumeID: "id", SecretRef: ref}},
		{FlexVolume: &corev1.FlexVolumeSource{Driver: "example/flex", SecretRef: ref}},
	}
	return corev1.Volume{Name: fmt.Sprint("v", i), VolumeSource: sources[d.IntN(len(sources))]}
}

func (d dice) persistentSource() corev1.PersistentVolumeSource {
	secret := func(namespaces string) *corev1.SecretReference {
		return &corev1.SecretReference{Namespace: d.word(namespaces), Name: d.word(names)}
	}
	const perhaps = namespaces + " - -"
	monitors := []string{"monitor"}
	sources := []corev1.PersistentVolumeSource{
		{CSI: &corev1.CSIPersistentVolumeSource{
			Driver: "csi.example.com", VolumeHandle: "handle", NodePublishSecretRef: secret(namespaces), NodeStageSecretRef: secret(namespaces),
			NodeExpandSecretRef: secret(namespaces), ControllerPublishSecretRef: secret(namespaces), ControllerExpandSecretRef: secret(namespaces),
		}},
		{AzureFile: &corev1.AzureFilePersistentVolumeSource{SecretName: d.word(names), ShareName: "share"}},
		{CephFS: &corev1.CephFSPersistentVolumeSource{Monitors: monitors, SecretRef: secret(perhaps)}},
		{RBD: &corev1.RBDPersistentVolumeSource{CephMonitors: monitors, RBDImage: "image", SecretRef: secret(perhaps)}},
		{FlexVolume: &corev1.FlexPersistentVolumeSource{Driver: "example/flex", SecretRef: secret(perhaps)}},
		{Cinder: &corev1.CinderPersistentVolumeSource{VolumeID: "id", SecretRef: secret(namespaces)}},
	}
	return sources[d.IntN(len(sources))]
}

func persistentVolume(name string, source corev1.PersistentVolumeSource) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{TypeMeta: typed("v1", "PersistentVolume"), ObjectMeta: named("", name), Spec: corev1.PersistentVolumeSpec{
		Capacity: oneGibibyte(), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, PersistentVolumeSource: source,
	}}
}

func volumeAttachment(name, node string) object {
	return &storagev1.VolumeAttachment{TypeMeta: typed("storage.k8s.io/v1", "VolumeAttachment"), ObjectMeta: named("", name), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "csi.example.com", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name},
	}}
}

// resourceSlice is for all nodes if it names none.
func resourceSlice(name, node string) object {
	spec := resourcev1.ResourceSliceSpec{Driver: "gpu.example.com", Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}, NodeName: &node}
	if node == "" {
		spec.NodeName, spec.AllNodes = nil, new(true)
	}
	return &resourcev1.ResourceSlice{TypeMeta: typed("resource.k8s.io/v1", "ResourceSlice"), ObjectMeta: named("", name), Spec: spec}
}
