package server

import (
	"errors"
	"io/fs"
	"net/http"

	"simmer.dev/simmer/internal/blobs"
)

// declaredSize returns the size of the upload that the request names, if its Function declares it.
func (s *server) declaredSize(r *http.Request) (int64, error) {
	id, function := blobOf(r), r.PathValue("function")
	upload, err := s.Declared(r.Context(), id.Namespace, function)
	if err != nil {
		return 0, err
	}
	// One answer for every case, so that it does not tell which Functions exist.
	if upload == nil || blobs.DigestPrefix+upload.SHA256 != id.Digest {
		return 0, blobs.Refuse(http.StatusForbidden,
			"no Function %s in namespace %s declares %s; set its spec.source.upload first", function, id.Namespace, id.Digest)
	}
	return upload.Size, nil
}

// offerUpload lets a client learn, before it sends a byte, whether it should.
func (s *server) offerUpload(w http.ResponseWriter, r *http.Request) error {
	declared, err := s.declaredSize(r)
	if err != nil {
		return err
	}
	switch size, err := s.Store.Keep(r.Context(), blobOf(r)); {
	case err == nil && size == declared:
		w.WriteHeader(http.StatusNoContent)
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	limit, err := s.limitFor(r.Context(), r.PathValue("namespace"), 0)
	switch {
	case err != nil:
		return err
	case declared > limit.bytes:
		return limit.refusal
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *server) putUpload(w http.ResponseWriter, r *http.Request) error {
	size, err := s.declaredSize(r)
	if err != nil {
		return err
	}
	declared := blobs.Result{Digest: r.PathValue("digest"), Size: size}
	if r.ContentLength >= 0 && r.ContentLength != size {
		return blobs.Refuse(http.StatusUnprocessableEntity,
			"the content has %d bytes, but the Function declares %d; correct spec.source.upload", r.ContentLength, size)
	}
	_, err = s.receive(w, r, size, func(got blobs.Result) error {
		if got != declared {
			return blobs.Refuse(http.StatusUnprocessableEntity,
				"the content has the checksum %s and %d bytes, but the Function declares %s and %d; send the archive that it declares",
				got.Digest, got.Size, declared.Digest, declared.Size)
		}
		return nil
	})
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
