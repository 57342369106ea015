// As much of Unity as docs/guides/unity.md and the sample name, so that their code can be compiled without it.
using System;

namespace UnityEngine
{
    public class Object
    {
        public static T Instantiate<T>(T original) where T : Object, new() => new T();

        public static void Destroy(Object target) { }
    }

    public class MonoBehaviour : Object { }

    public class DefaultExecutionOrder : Attribute
    {
        public DefaultExecutionOrder(int order) { }
    }

    public class GameObject : Object
    {
        public Transform transform = new Transform();
    }

    public class Transform
    {
        public Vector3 position;
    }

    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z)
        {
            this.x = x;
            this.y = y;
            this.z = z;
        }
    }

    public static class Debug
    {
        public static void LogWarning(object message) => Console.WriteLine(message);
    }
}
