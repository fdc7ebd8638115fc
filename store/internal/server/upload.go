package server

import (
	"errors"
	"io/fs"
	"net/http"

	"simmer.dev/simmer/internal/source/blobs"
)

// byDeclaration accepts an upload that its Function declares. The grant's MaxBytes is its exact size.
func (s *server) byDeclaration(r *http.Request) (blobs.Scope, error) {
	id, function := blobOf(r), r.PathValue("function")
	declared, err := s.Declared(r.Context(), id.Namespace, function, id.Digest)
	if err != nil {
		return blobs.Scope{}, err
	}
	// One answer for every case, so that it does not tell which Functions exist.
	if declared == nil {
		return blobs.Scope{}, blobs.Refuse(http.StatusForbidden,
			"no Function %s in namespace %s declares %s; set its spec.source.upload first", function, id.Namespace, id.Digest)
	}
	return blobs.Scope{Namespace: id.Namespace, Digest: id.Digest, MaxBytes: declared.Size}, nil
}

// keepIfStored keeps the upload if the store has it already, and reports whether it does.
func (s *server) keepIfStored(r *http.Request, grant blobs.Scope) (bool, error) {
	size, err := s.Store.Keep(r.Context(), blobOf(r))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return size == grant.MaxBytes, err
}

// offerUpload lets a client learn, before it sends a byte, whether it should.
func (s *server) offerUpload(w http.ResponseWriter, r *http.Request, grant blobs.Scope) error {
	held, err := s.keepIfStored(r, grant)
	if err != nil {
		return err
	}
	if held {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if _, err := s.makeRoom(r.Context(), grant.Namespace, grant.MaxBytes, 0); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *server) putUpload(w http.ResponseWriter, r *http.Request, grant blobs.Scope) error {
	declared := blobs.Result{Digest: grant.Digest, Size: grant.MaxBytes}
	if r.ContentLength >= 0 && r.ContentLength != declared.Size {
		return blobs.Refuse(http.StatusUnprocessableEntity,
			"the content has %d bytes, but the Function declares %d; correct spec.source.upload", r.ContentLength, declared.Size)
	}
	// Anyone may send an upload again, and that must evict nothing.
	held, err := s.keepIfStored(r, grant)
	if err == nil && !held {
		_, err = s.receive(w, r, declared.Size, declared.Size, func(got blobs.Result) error {
			if got != declared {
				return blobs.Refuse(http.StatusUnprocessableEntity,
					"the content has the checksum %s and %d bytes, but the Function declares %s and %d; send the archive that it declares",
					got.Digest, got.Size, declared.Digest, declared.Size)
			}
			return nil
		})
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
