/*
 * Programs written for the .NET Framework rely on FileStream's finalizer to write its buffer at exit.
 * Finalizers do not run at exit here, since threads and the host go on using their objects.
 */
#pragma once

#include "jitcore/runtime/object.h"

/* For each new object that has a finalizer. Throws. */
void open_streams_note(struct object *object);

/* Writes what FileStreams have buffered. Failures are dropped, as a finalizer's would be. */
void open_streams_flush(void);
