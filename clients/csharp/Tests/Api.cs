using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;

namespace Tickdelta.Tests
{
    /// <summary>Spells each public type and member on a line, with all that a caller's source or binary can depend on.</summary>
    static class Api
    {
        const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;

        public static void Print(string library)
        {
            Type[] types = System.Reflection.Assembly.Load(System.IO.File.ReadAllBytes(library)).GetExportedTypes();
            foreach (string line in types.SelectMany(Lines).OrderBy(line => line, StringComparer.Ordinal)) Console.WriteLine(line);
        }

        static IEnumerable<string> Lines(Type type)
        {
            IEnumerable<string> methods = type.GetMembers(Declared).OfType<MethodBase>().Where(method => method.IsPublic || method.IsFamily).Select(Spell);
            IEnumerable<string> fields = type.GetFields(Declared).Where(field => (field.IsPublic || field.IsFamily) && !field.IsSpecialName).Select(Spell);
            return Heads(type).Concat(methods).Concat(fields).Select(line => $"{type.Namespace}.{Name(type)}: {line}");
        }

        static IEnumerable<string> Heads(Type type)
        {
            if (type.IsEnum) yield return "enum of " + Name(Enum.GetUnderlyingType(type));
            else if (type.IsValueType) yield return "struct";
            else if (type.IsInterface) yield return $"interface of {type.GetMethods().Length} methods";
            else yield return $"{(type.IsAbstract ? "static " : type.IsSealed ? "sealed " : "")}class of {Name(type.BaseType)}";

            foreach (Type contract in type.GetInterfaces().Except(type.BaseType?.GetInterfaces() ?? Type.EmptyTypes)) yield return "implements " + Name(contract);
            foreach (Type parameter in type.GetGenericArguments()) yield return $"where {parameter.Name} is {parameter.GenericParameterAttributes}";
        }

        static string Spell(FieldInfo field) => field.IsLiteral
            ? $"{field.Name} const {Name(field.FieldType)} = {Literal(field.GetRawConstantValue())}"
            : $"{field.Name} {(field.IsStatic ? "static " : "")}{(field.IsInitOnly ? "readonly " : "")}{Name(field.FieldType)}";

        // Properties and events show as their accessors.
        static string Spell(MethodBase method) =>
            $"{method.Name}({string.Join(", ", method.GetParameters().Select(Spell))})"
            + (method is MethodInfo info ? " " + Name(info.ReturnType) : "") + (method.IsStatic ? " static" : "") + (method.IsFamily ? " protected" : "");

        static string Spell(ParameterInfo parameter)
        {
            string mode = parameter.IsOut ? "out " : parameter.ParameterType.IsByRef ? "ref " : parameter.IsDefined(typeof(ParamArrayAttribute)) ? "params " : "";
            return $"{mode}{Name(parameter.ParameterType)} {parameter.Name}{(parameter.IsOptional ? " = " + Literal(parameter.RawDefaultValue) : "")}";
        }

        static string Literal(object value)
        {
            if (value is double number) return number.ToString("G17", CultureInfo.InvariantCulture);
            return value == null ? "null" : value is string ? $"\"{value}\"" : Convert.ToString(value, CultureInfo.InvariantCulture);
        }

        static string Name(Type type)
        {
            if (type.HasElementType) return Name(type.GetElementType()) + (type.IsArray ? "[]" : "");
            if (type.IsGenericParameter) return type.Name;
            string name = (type.IsNested ? Name(type.DeclaringType) + "." : "") + type.Name.Split('`')[0];
            return type.IsGenericType ? $"{name}<{string.Join(", ", type.GetGenericArguments().Select(Name))}>" : name;
        }
    }
}
