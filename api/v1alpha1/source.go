package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxInlineSourceBytes limits the files or the archive held in a Function.
const MaxInlineSourceBytes = 512 << 10 // +limit=inline-source-bytes

// Source is a function's code. Exactly one field is set.
type Source struct {
	// files maps relative paths to their text, up to 512 KiB in all.
	// +optional
	Files map[string]string `json:"files,omitempty"`

	// archive is a zip, tar or tar.gz file of up to 512 KiB, in base64.
	// +optional
	Archive []byte `json:"archive,omitempty"`

	// configMap takes a file from each key of a ConfigMap. The function follows
	// changes to it.
	// +optional
	ConfigMap *ConfigMapSource `json:"configMap,omitempty"`

	// url is an archive or a single file to download.
	// +optional
	URL *URLSource `json:"url,omitempty"`

	// oci is an image or artifact in a registry.
	// +optional
	OCI *OCISource `json:"oci,omitempty"`

	// git is a folder of a Git repository. The function follows new commits.
	// +optional
	Git *GitSource `json:"git,omitempty"`

	// upload declares code that is too large for a manifest. "simmer function create"
	// and "update" write it, and send the code to Simmer's store.
	// +optional
	Upload *UploadSource `json:"upload,omitempty"`
}

// IsZero reports whether no field is set.
func (s Source) IsZero() bool {
	return len(s.Files)+len(s.Archive) == 0 && s.ConfigMap == nil && s.URL == nil && s.OCI == nil && s.Git == nil && s.Upload == nil
}

// ConfigMapSource names a ConfigMap in the function's namespace.
type ConfigMapSource struct {
	// name is the ConfigMap's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// URLSource is fetched once, from the function's own namespace.
type URLSource struct {
	// url is an http or https address.
	// +kubebuilder:validation:MaxLength=4096
	URL string `json:"url"`

	// sha256 is the checksum that the content must have, in hex. Without it the
	// content is pinned at the first download, until the source's spec changes.
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{64}$`
	// +optional
	SHA256 string `json:"sha256,omitempty"`

	// secretName names a Secret with the keys username and password, or token,
	// and optionally ca.crt.
	// +optional
	SecretName string `json:"secretName,omitempty"`
}

// OCISource is pulled once, from the function's own namespace.
type OCISource struct {
	// image is a reference by tag or digest. A tag is pinned to its digest until
	// the source's spec changes.
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image"`

	// path is the folder in the image that holds the code. The default is its root.
	// +optional
	Path string `json:"path,omitempty"`

	// pullSecrets names Secrets of the type kubernetes.io/dockerconfigjson.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	PullSecrets []corev1.LocalObjectReference `json:"pullSecrets,omitempty"`

	// insecure allows a registry that speaks plain HTTP.
	// +optional
	Insecure bool `json:"insecure,omitempty"`
}

// GitSource is polled from the function's own namespace.
type GitSource struct {
	// url is the repository's https, http or ssh address.
	// +kubebuilder:validation:MaxLength=4096
	URL string `json:"url"`

	// ref is a branch, a tag or a full commit ID. The default is the default branch.
	// +optional
	Ref string `json:"ref,omitempty"`

	// path is the folder that holds the code. The default is the repository's root.
	// +optional
	Path string `json:"path,omitempty"`

	// secretName names a Secret with the keys username and password, or token, and
	// optionally ca.crt; or for ssh, with ssh-privatekey and known_hosts.
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// pollInterval is how often the ref is checked for a new commit: at least 5s, or
	// 0s for never. The default is 5m.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:Type=string
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`
}

// UploadSource declares an archive, which lets the store accept it.
type UploadSource struct {
	// sha256 is the archive's checksum, in hex.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SHA256 string `json:"sha256"`

	// size is the archive's length in bytes, up to 1 GiB.
	// +kubebuilder:validation:Minimum=1
	Size int64 `json:"size"`

	// fileName is set if the content is one file and not an archive.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	FileName string `json:"fileName,omitempty"`
}

// Build is a Job in the function's namespace, run once for each source and image.
type Build struct {
	// disabled runs the source as it is, whatever files it has.
	// +optional
	Disabled bool `json:"disabled,omitempty"`

	// image is the image in which the build runs. The default is that of the
	// function's pool, so that native modules match.
	// +optional
	Image string `json:"image,omitempty"`

	// command reads the source at $SRC_PKG and leaves the result at $DEPLOY_PKG.
	// The default installs the source's packages, and compiles TypeScript and Go.
	// +optional
	Command []string `json:"command,omitempty"`

	// env sets the build's environment variables.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []EnvVar `json:"env,omitempty"`

	// envFrom sets a variable for each key of a Secret or ConfigMap.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// secrets are given to the build as files below /secrets.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Secrets []Mount `json:"secrets,omitempty"`

	// resources are the requests and limits of the build's container. The default
	// limits are 1 CPU and 1Gi.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// timeout is how long the build may take, up to 6h. The default is 10m.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:Type=string
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// securityContext replaces that of the build's container, which passes Pod
	// Security "restricted". The namespace's policies judge it as any other pod's.
	// +optional
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
}

// SourceStatus is what the builder made of a source.
type SourceStatus struct {
	// observedGeneration is the generation of the Function that this describes.
	ObservedGeneration int64 `json:"observedGeneration"`

	// reason is Ready once artifact is the code of that generation. Otherwise it
	// says what is under way, or what failed.
	Reason string `json:"reason"`

	// message explains the reason. It may hold the end of a build's log.
	// +optional
	Message string `json:"message,omitempty"`

	// resolved is what the source was pinned to: a Git commit, an image's digest,
	// or the checksum of a download, an upload or a ConfigMap's content.
	// +optional
	Resolved string `json:"resolved,omitempty"`

	// job names the Job that fetches or builds the source, or that last did.
	// +optional
	Job string `json:"job,omitempty"`

	// fetched is the source as it was fetched, before any build.
	// +optional
	Fetched *Blob `json:"fetched,omitempty"`

	// artifact is the code that instances load.
	// +optional
	Artifact *Blob `json:"artifact,omitempty"`

	// dependencyFiles names what in the fetched source calls for a build, such as
	// requirements.txt, go.mod or *.ts.
	// +optional
	DependencyFiles []string `json:"dependencyFiles,omitempty"`

	// fetch is the progress of fetching the source.
	// +optional
	Fetch *SourceStep `json:"fetch,omitempty"`

	// build is the progress of the build, if there is one.
	// +optional
	Build *SourceStep `json:"build,omitempty"`
}

// SourceStep is the builder's record of a fetch or a build.
type SourceStep struct {
	// key is a hash of the step's inputs. When they change, the step starts afresh.
	Key string `json:"key"`

	// job names the Job that is under way.
	// +optional
	Job string `json:"job,omitempty"`

	// failures counts the attempts that have failed in a row.
	// +optional
	Failures int32 `json:"failures,omitempty"`

	// reason says why the last attempt failed, or why this one is stuck.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message explains the reason.
	// +optional
	Message string `json:"message,omitempty"`

	// nextTime is when the step is retried, or a Git ref is polled.
	// +optional
	NextTime *metav1.Time `json:"nextTime,omitempty"`
}

// Blob is content that the store holds for a namespace.
type Blob struct {
	// digest is "sha256:" and the content's checksum.
	Digest string `json:"digest"`

	// size is the content's length in bytes.
	Size int64 `json:"size"`

	// fileName is set if the content is one file and not an archive.
	// +optional
	FileName string `json:"fileName,omitempty"`
}
