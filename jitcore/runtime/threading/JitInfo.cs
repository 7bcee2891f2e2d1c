using System.Runtime.CompilerServices;

[assembly: System.Reflection.AssemblyVersion("1.0.0.0")]

namespace System.Runtime
{
    /// <summary>What the JIT compiler has done, in the whole process or on the calling thread.</summary>
    public static class JitInfo
    {
        /// <summary>The IL of the methods compiled, inlined bodies left out.</summary>
        [MethodImpl(MethodImplOptions.InternalCall)]
        public static extern long GetCompiledILBytes(bool currentThread = false);

        /// <summary>Finished compilations, repeats included.</summary>
        [MethodImpl(MethodImplOptions.InternalCall)]
        public static extern long GetCompiledMethodCount(bool currentThread = false);

        /// <summary>The time spent compiling.</summary>
        public static TimeSpan GetCompilationTime(bool currentThread = false)
        {
            return new TimeSpan(GetCompilationTicks(currentThread));
        }

        [MethodImpl(MethodImplOptions.InternalCall)]
        static extern long GetCompilationTicks(bool currentThread);
    }
}
