// The plugin that plugin-host.c loads.
using System;
using System.Runtime.InteropServices;

namespace Example
{
    public static class Plugin
    {
        [DllImport("__Internal", EntryPoint = "host_log")]
        static extern void Log(string text);

        public static string Greet(string name)
        {
            if (name.Length == 0)
                throw new ArgumentException("nobody to greet");
            Log("greeting " + name);
            return "Hello, " + name + "!";
        }
    }
}
